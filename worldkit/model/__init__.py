"""Worlds, arenas and players: handles on the rows of a store, and the rules for changing them."""
