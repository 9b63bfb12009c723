"""Turn a world or a dataset into what the browser draws."""
