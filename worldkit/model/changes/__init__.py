"""Changes to a whole world between rounds."""
