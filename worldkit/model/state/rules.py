"""A world's rules."""

from collections.abc import Collection
from itertools import count

import numpy as np

from worldkit import rules
from worldkit.checks import shorten
from worldkit.definitions.functions import Definition, Rule, as_rule
from worldkit.errors import InvalidValueError, LimitError, unknown, warn
from worldkit.kernel.random import key_of
from worldkit.limits import MAX_RULES
from worldkit.model.state.containers import Table
from worldkit.model.state.store import Store


def listed(store: Store) -> tuple[Rule, ...]:
    return tuple(map(store.configured_at, store.rules.rows))


def _unused_key(name: str, used: Collection[int]) -> int:
    """A rule's draws are keyed by its name, and by a number that tells namesakes apart."""
    keys = (key_of("rule", name, str(number)) for number in count())
    return next(key for key in keys if key not in used)


def _check_order(store: Store, rule: Rule, before: bool) -> None:
    if rule.definition is not rules.market or before:
        return
    earlier = map(store.configured_at, store.rules.rows[~store.rules.rows["before"]])
    if any(each.definition is rules.entry_and_exit for each in earlier):
        warn(
            "This market runs after entry_and_exit, which will see players' costs and none of "
            "their sales. Add the market first."
        )


def add(store: Store, given: object, before: bool) -> Rule:
    rule = as_rule(given)
    if len(store.rules) >= MAX_RULES:
        raise LimitError(f"World {store.name!r} has reached the limit of {MAX_RULES:,} rules.")
    _check_order(store, rule, before)
    function, start = store.install(rule)
    fields = {"function": function, "parameters": start, "word": store.words.add(rule.name)}
    key = _unused_key(rule.name, store.rules.rows["key"].tolist())
    store.rules.put(store.rules.grow(), **fields, key=key, before=before)
    store.edited()
    return rule


def replace(store: Store, row: int, given: object, before: bool | None) -> None:
    rule, old = as_rule(given), listed(store)[row]
    function, start = store.install(rule)
    store.rules.put(row, function=function, parameters=start, word=store.words.add(rule.name))
    if before is not None:
        store.rules.put(row, before=before)
    if rule.name != old.name:
        store.rules.put(row, key=_unused_key(rule.name, store.rules.rows["key"].tolist()))
    _edited(store)


def remove(store: Store, given: object) -> None:
    known, name = listed(store), given.name if isinstance(given, Definition) else given
    rows = [row for row, each in enumerate(known) if name in (each, each.name)]
    if not rows and isinstance(name, str):
        raise unknown("rule", name, [each.name for each in known], store.where)
    if not rows:
        raise InvalidValueError(f"{shorten(given)} is not a rule {store.where}. See world.rules.")
    if len({known[row] for row in rows}) > 1:
        raise InvalidValueError(
            f"There are {len(rows)} rules named {name!r} {store.where}. Pass one of world.rules."
        )
    # Equal rules may run at different times, and the latest is the likeliest to be a slip.
    remove_at(store, rows[-1])


def remove_at(store: Store, row: int) -> None:
    store.check_editable()
    vars(store)["rules"] = Table(np.delete(store.rules.rows, row))
    _edited(store)


def _edited(store: Store) -> None:
    # Until a round is played, the keys have to be those that a scenario of the world would give.
    for place, rule in enumerate(() if store.round else listed(store)):
        store.rules.put(place, key=_unused_key(rule.name, store.rules.rows["key"][:place].tolist()))
    store.edited()
