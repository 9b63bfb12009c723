"""Example worlds, scenario files, and worlds made from tables."""

from worldkit.scenarios.building import extend, from_dict
from worldkit.scenarios.examples import EXAMPLES, irrigation, punishment, vote, market, seascape, exclusion, reserve, river, roving, treaty
from worldkit.scenarios.files import dumps, load_scenario, loads, save_scenario
from worldkit.scenarios.tables import from_tables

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
    "treaty", "irrigation", "punishment", "vote", "market", "seascape",
]
