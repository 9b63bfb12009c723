"""The round, written once as compiled stages over NumPy tables. Callers validate."""
