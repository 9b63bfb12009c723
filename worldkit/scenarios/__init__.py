"""Example worlds, scenario files, and worlds made from tables."""

from .examples import EXAMPLES, exclusion, reserve, river, roving, treaty
from .files import dumps, load_scenario, loads, save_scenario
from .tables import from_tables

__all__ = [
    "EXAMPLES",
    "dumps",
    "exclusion",
    "from_tables",
    "load_scenario",
    "loads",
    "reserve",
    "river",
    "roving",
    "save_scenario",
    "treaty",
]
