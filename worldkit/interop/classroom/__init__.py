"""A class that plays a world from their phones."""
