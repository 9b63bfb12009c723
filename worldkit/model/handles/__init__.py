"""The objects that users hold: arenas, players, pacts, links, routes and treaties."""
