"""A Jupyter-first toolkit for studying commons."""
