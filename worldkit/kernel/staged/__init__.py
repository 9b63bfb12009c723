"""The turn of a world that has state, stages or networks. Other worlds never load it."""
