"""Put the usual slips in a user's function into words."""

import dis
import inspect
import random
import re
from collections.abc import Iterator
from itertools import pairwise
from types import FunctionType

import numpy as np

from worldkit.definitions.state import STATES
from worldkit.errors import unknown
from worldkit.kernel.staged.orders import Orders
from worldkit.kernel.staged.views import Other, RouteEnd, RuleArena, RulePlayer, Tie
from worldkit.kernel.views import ArenaView, Me

_FIELDS = {"Me": ("me", Me._fields), "Rng": ("rng", ("random", "uniform", "normal"))}
_FIELDS["KeyedRng"] = _FIELDS["Rng"]
_FIELDS |= dict.fromkeys(("ArenaView", "EngineView"), ("arena", ArenaView._fields))
_FIELDS |= {"Other": ("wk.Other", Other._fields), "Tie": ("a tie", Tie._fields)}
_FIELDS |= {"RuleArena": ("arenas[i]", RuleArena._fields), "RouteEnd": ("there", RouteEnd._fields)}
_FIELDS["RulePlayer"] = "players[i]", RulePlayer._fields
_FIELDS["Orders"] = "wk.Orders", tuple(name for name in vars(Orders) if name[0] != "_")


def in_plain_words(complaint: str) -> str:
    """The first line of one of numba's errors, without its types where they are ours."""
    missing = re.match(r"Unknown attribute '(\w+)' of type (\w+)", complaint)
    if missing and missing[2] in _FIELDS:
        argument, fields = _FIELDS[missing[2]]
        return str(unknown("attribute", missing[1], fields, f"in `{argument}`"))
    if each := re.search(r"setattr: \(sequence of (\w+)\)\.(\w+)", complaint):
        complaint = f"attribute '{each[2]}' of type sequence of {each[1]}"
    if own := re.match(r"There is no compiled getitem\((?:read-only )?state (\w+)", complaint):
        return f"This is one {own[1]}, and not a list. A strategy cannot see other players' state."
    field = re.search(
        r"attribute '(\w+)' of type (?:read-only )?(state|sequence of) (\w+)", complaint
    )
    field = field or re.search(r"setattr: \((?:read-only )?(state) (\w+)\)\.(\w+)", complaint)
    if field and (found := field.groups())[1] == "sequence of":
        owner = "arena" if getattr(STATES.get(found[2]), "_of", "") == "arena" else "player"
        return f"There is a {found[2]} for each {owner}. Pick one, as in states[i].{found[0]}."
    if field:
        name, owner = (found[2], found[1]) if found[0] == "state" else (found[0], found[2])
        known = STATES[owner]._declaration.shape.by_name if owner in STATES else {}
        if name not in known:
            return str(unknown("field", name, known, f"in {owner}"))
    if re.match(r"There is no compiled setitem\((readonly array|Players|Ties|sequence)", complaint):
        return "That is read-only."
    if "yield in a closure" in complaint:
        return "Put the loop in square brackets, as in sum([each.wealth for each in players])."
    if re.search(r"'Decision'", complaint):
        return "A compiled strategy returns a number, and not a Decision."
    if complaint.startswith("There is no compiled clip(float"):
        return "np.clip is compiled for arrays only. For a number, use min(max(x, low), high)."
    return complaint


def about_an_order(error: str) -> str:
    """What to say if numba's whole error is about the arguments of an order, or else nothing."""
    if not (orders := re.findall(r"_OrdersType'>, '([a-z]\w+)'\)", error)):
        return ""
    takes = ", ".join(list(inspect.signature(getattr(Orders, orders[-1])).parameters)[1:])
    named = " To name an arena, take a parameter annotated wk.Arena." * ("arena" in takes)
    return f"That order is given as orders.{orders[-1]}({takes}), with numbers or indexes.{named}"


def slips_in(function: FunctionType, role: str, untied: bool) -> Iterator[str]:
    """What is legal and seldom meant. Each completes a sentence that begins with the function."""
    if _draws_unseeded(function):
        yield (
            "draws from `random` or `np.random`, which the world's seed does not control, so runs "
            "will not repeat. Use rng.random(), rng.uniform(a, b) or rng.normal(mean, sd)."
        )
    for name in function.__code__.co_varnames[2:4] if role == "engine" else ():
        if _rebinds(function, name):
            yield f"assigns to `{name}` itself, which has no effect. Write `{name}[:] = ...`."
    if untied:
        yield (
            "is targeted, so `actions` has an entry for each tie and not for each player. To know "
            "whose each is, give it a parameter `ties: wk.Ties`."
        )


def _rebinds(function: FunctionType, name: str) -> bool:
    for before, step in pairwise(dis.get_instructions(function)):
        stored = step.argval[0] if step.opname == "STORE_FAST_LOAD_FAST" else step.argval
        in_place = before.opname == "BINARY_OP" and before.argrepr.endswith("=")
        if (
            step.opname.startswith(("STORE_FAST", "STORE_DEREF"))
            and stored == name
            and not in_place
        ):
            return True
    return False


def _draws_unseeded(function: FunctionType) -> bool:
    """Whether it calls on the shared generator of `random` or `numpy.random`."""
    shared = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
    found = None
    for step in dis.get_instructions(function):
        if step.opname == "LOAD_GLOBAL":
            found = function.__globals__.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and any(
            found is module for module in (np, np.random, random)
        ):
            found = vars(found).get(step.argval)
        else:
            found = None
        if callable(found) and any(getattr(found, "__self__", None) is each for each in shared):
            return True
    return False
