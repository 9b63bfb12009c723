"""Forms, and the fields that describe what a world is made of."""
