"""What was done to a world, kept for Undo, Rewind, Reset and Show code."""
