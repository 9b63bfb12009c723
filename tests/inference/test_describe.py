"""`World.describe`: a model under the ODD protocol's headings."""

import re

import pytest

import worldkit as wk
from worldkit import engines, strategies

BAIT = 2.5


@wk.strategy
def angler(me, arena, rng, rods=2):
    """Casts with every rod."""
    return BAIT * rods


def lake(name="lake"):
    world = wk.World("valley", seed=11)
    world.add_arena(wk.Arena(name, engines.logistic(capacity=321))).add_players(angler(3), n=4)
    return world


def headings(text, level):
    return re.findall(rf"^{'#' * level} (.*)", text, re.MULTILINE)


def test_it_has_the_seven_headings_the_values_and_the_users_code():
    text = lake().describe()
    assert [each[:2] for each in headings(text, 2)] == [f"{n}." for n in range(1, 8)]
    for part in ("1 arena and 4 players", "The seed is 11.", "capacity=321", "angler(rods=3)"):
        assert part in text
    for part in ("Casts with every rod.", "BAIT = 2.5", "return BAIT * rods"):
        assert part in text


@pytest.mark.parametrize(
    ("word", "add"),
    [
        ("link", lambda w: w.add_link("lake", "pond", rate=0.1)),
        ("route", lambda w: w.add_route("lake", "pond", probability=0.1)),
        ("treaty", lambda w: w.add_treaty(["lake", "pond"], min_stock=5)),
        ("pact", lambda w: w.arenas["lake"].add_pact(3)),
    ],
)
def test_a_mechanism_is_mentioned_only_if_it_is_used(word, add):
    world = lake()
    world.add_arena(wk.Arena("pond"))
    assert word not in world.describe().lower()
    add(world)
    assert word in world.describe().lower()


def test_names_stay_text():
    text = lake("<img src=x> | *a* [b](c)").describe()
    assert not re.search(r"<img|\*a\*|\[b\]|x> \|", text)


@pytest.mark.parametrize("name", wk.scenarios.EXAMPLES)
def test_describing_leaves_the_run_as_it_was(name):
    world, twin = wk.scenarios.EXAMPLES[name](), wk.scenarios.EXAMPLES[name]()
    world.describe()
    assert world.run_rounds(5).identical(twin.run_rounds(5))
    assert "the values after round 5" in world.describe()


def test_long_tables_are_cut_and_say_so():
    world = wk.World()
    for n in range(60):
        world.add_arena(wk.Arena(f"pond-{n}")).add_player(strategies.constant(1))
    assert world.describe().count("And 10 more.") == 2
