"""Example worlds, scenario files, and worlds made from tables."""

from .building import extend, from_dict
from .examples import EXAMPLES, exclusion, reserve, river, roving, treaty
from .files import dumps, load_scenario, loads, save_scenario
from .tables import from_tables

__all__ = [
    "EXAMPLES",
    "dumps",
    "exclusion",
    "extend",
    "from_dict",
    "from_tables",
    "load_scenario",
    "loads",
    "reserve",
    "river",
    "roving",
    "save_scenario",
    "treaty",
]
