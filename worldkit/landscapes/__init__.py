"""Worlds laid out in space: grids, graphs, connectivity matrices and real maps."""

from worldkit.landscapes.graphs import from_graph
from worldkit.landscapes.grids import grid
from worldkit.landscapes.matrices import from_matrix
from worldkit.landscapes.shapes import from_geodataframe
from worldkit.results.places import to_grid

__all__ = ["from_geodataframe", "from_graph", "from_matrix", "grid", "to_grid"]
