"""A world written out: as a scenario, a script, a snapshot or a summary."""
