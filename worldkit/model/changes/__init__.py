"""What is done to a whole world between rounds."""
