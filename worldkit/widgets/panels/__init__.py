"""The panels that users open."""
