"""A world's rules."""

from collections import Counter

import numpy as np

from worldkit.checks import shorten
from worldkit.definitions.functions import Definition, Rule, as_rule
from worldkit.errors import InvalidValueError, LimitError, unknown
from worldkit.kernel.random import key_of
from worldkit.limits import MAX_RULES
from worldkit.model.state.containers import Table
from worldkit.model.state.store import Store


def listed(store: Store) -> tuple[Rule, ...]:
    return tuple(map(store.configured_at, store.rules.rows))


def _changed(store: Store) -> None:
    """A rule's draws are keyed by its name, and by how many of that name come before it."""
    seen = Counter[int]()
    for row, word in enumerate(store.rules.rows["word"].tolist()):
        store.rules.put(row, key=key_of("rule", store.words.texts[word], str(seen[word])))
        seen[word] += 1
    store.edited()


def add(store: Store, given: object, before: bool) -> Rule:
    rule = as_rule(given)
    if len(store.rules) >= MAX_RULES:
        raise LimitError(f"World {store.name!r} has reached the limit of {MAX_RULES:,} rules.")
    function, start = store.install(rule)
    fields = {"function": function, "parameters": start, "word": store.words.add(rule.name)}
    store.rules.put(store.rules.grow(), **fields, before=before)
    _changed(store)
    return rule


def remove(store: Store, given: object) -> None:
    rules, name = listed(store), given.name if isinstance(given, Definition) else given
    rows = [row for row, each in enumerate(rules) if name in (each, each.name)]
    if not rows and isinstance(name, str):
        raise unknown("rule", name, [each.name for each in rules], store.where)
    if not rows:
        raise InvalidValueError(f"{shorten(given)} is not a rule {store.where}. See world.rules.")
    if len({rules[row] for row in rows}) > 1:
        raise InvalidValueError(
            f"There are {len(rows)} rules named {name!r} {store.where}. Pass one of world.rules."
        )
    # Equal rules may run at different times, and the latest is the likeliest to be a slip.
    remove_at(store, rows[-1])


def remove_at(store: Store, row: int) -> None:
    store.check_editable()
    vars(store)["rules"] = Table(np.delete(store.rules.rows, row))
    _changed(store)
