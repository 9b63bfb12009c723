"""Make changes that are written as plain data, as a class's file and its table keep them."""

from collections.abc import Sequence
from typing import Any

from worldkit._support import checks
from worldkit.model.world import World
from worldkit.scenarios.building import perturbation

# A perturbation as in a scenario. A "SetParameter" may also name a `stage`.
Change = dict[str, Any]


def make_changes(world: World, changes: Sequence[Change]) -> None:
    of_stages = [change for change in changes if "stage" in change]
    if others := [change for change in changes if "stage" not in change]:
        world.perturb(*map(perturbation, others))
    for change in of_stages:
        stage = world.arenas[change.get("arena", "")].stages[change["stage"]]
        name = checks.name("The parameter", change.get("name"))
        kept = {k: v for k, v in stage.engine.parameters.items() if v is not None and v != ()}
        kept[name] = checks.number("The change", "value", change.get("value"))
        stage.update(engine=stage.engine.definition(**kept))
