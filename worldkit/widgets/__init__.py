"""Notebook panels that compose, steer and explore worlds."""

from worldkit.widgets.controllers import Composer, MigrationPanel, Runner, Studio
from worldkit.widgets.explorer import Explorer
from worldkit.widgets.seat import Seat

__all__ = ["Composer", "Explorer", "MigrationPanel", "Runner", "Seat", "Studio"]
