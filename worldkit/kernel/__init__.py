"""The round, written once as compiled steps over NumPy tables. Callers validate."""
