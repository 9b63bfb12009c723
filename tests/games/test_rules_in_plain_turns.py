"""A world whose only extras are rules plays the plain turn, and comes out as it would in stages."""

import numpy as np
import pytest
import xarray as xr

import worldkit as wk
from tests.experiments.worlds import assert_same_run
from tests.games import parts
from worldkit import engines, governance, route_choices, rules, strategies
from worldkit.runtime.rounds import staging

ROUNDS = 12
STRATEGIES = [strategies.uniform(0, 4), strategies.reciprocal(2), strategies.share(0.3)]
RULES = [
    parts.meddling("z"),
    parts.mingling(),
    rules.market(3, 0.05),
    rules.entry_and_exit(0.1, threshold=2),
    rules.survey_quota(every=2),
]


def ruled_world(number):
    rng = np.random.default_rng(number)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    world = wk.World(seed=number, record="players")
    world.set(parts.Market(rate=1.5))
    for name in "xyz":
        engine = engines.logistic(noise=0.2, price=0)
        closing = {"max_turns": pick([None, None, 7]), "collapse_below": pick([None, 30])}
        arena = world.add_arena(wk.Arena(name, engine, **closing))
        arena.update(imitation=pick([0, 0.4]), imitate=pick(["fermi", "best"]))
        for _ in range(rng.integers(1, 4)):
            arena.add_players(pick(STRATEGIES), pick([1, 2, 3, 70]))
        members = pick(["residents", list(arena.players)[::2]])
        arena.add_pact(2, monitoring=0.5, fine=0.3, fee=0.1, members=members)
    for arena in world.arenas.values():
        player = next(iter(arena.players))
        changes = [wk.Spawn(player, "y"), wk.Retire(player), wk.Migrate(player, "x")]
        world.schedule(pick(changes), at=int(rng.integers(1, 9)))
    world.add_link("x", "y", rate=0.1)
    for source, target in ("xy", "yz", "zx"):
        when = pick(["always", "better_paid", route_choices.expected_catch()])
        world.add_route(source, target, probability=0.2, when=when)
    for rule in RULES:
        if rng.random() < 0.5:
            world.add_rule(rule, before=pick([False, True]))
    world.add_rule(pick([rules.rematch(["x", "z"], every=2), rules.imitation(0.5, 0.2, 2)]))
    if rng.random() < 0.5:
        world.add_meta_agent(governance.ExcludeViolators("z", after=2))
    return world


@pytest.mark.parametrize("number", range(30))
def test_both_turns_give_the_same_run(number, monkeypatch):
    plain = ruled_world(number)
    expected = plain.run_rounds(ROUNDS)
    assert not plain._store.plan.staged
    ticked = ruled_world(number)
    ticked.track("one", lambda world: 1.0)
    for _ in range(plain.global_clock):
        ticked.tick()
    xr.testing.assert_equal(ticked.to_dataset().drop_vars("one"), expected)
    lean = [name for name in expected if not name.startswith("player_")]
    options = {"seeds": [99, number], "rounds": ROUNDS, "variables": lean, "workers": 1}
    runs = wk.sweep(lambda: ruled_world(number), **options)
    assert_same_run(runs.sel(seed=number, drop=True), expected[lean])

    monkeypatch.setattr(staging, "needs_staged_turns", lambda store, slots: True)
    staged = ruled_world(number)
    xr.testing.assert_equal(staged.run_rounds(ROUNDS), expected)
    assert staged._store.plan.staged
    assert staged.events().equals(plain.events())


@wk.strategy
def by_wealth(me, arena, rng):
    if me.wealth >= 2:
        raise KeyError(me.wealth)
    return 1.0


def test_a_failure_is_explained_with_what_the_player_saw_after_the_early_rules():
    @wk.rule
    def handout(arenas, players, orders, rng):
        orders.pay(1, 1)

    world = wk.World()
    arena = world.add_arena(wk.Arena("lake", engines.logistic(price=0)))
    arena.add_player(strategies.constant(1), name="ada")
    arena.add_player(by_wealth(), name="bo")
    world.add_rule(handout(), before=True)
    with pytest.raises(wk.RoundError, match=r"round 2.*'bo'.*KeyError: 2\.0"):
        world.run_rounds(5)
    assert world.global_clock == 1
    assert world.players["bo"].wealth == 1


def test_the_counts_of_a_pact_are_cleared_once_it_is_removed():
    world = wk.World()
    arena = world.add_arena(wk.Arena("lake", engines.logistic()))
    arena.add_players(strategies.constant(3), 2)
    arena.add_pact(2, fine=1)
    world.add_rule(rules.rematch())
    world.tick()
    arena.remove_pact("pact-0")
    ds = world.run_rounds(1).sel(arena="lake")
    for name in ("arena_bound", "arena_violations", "arena_caught", "arena_fines"):
        assert ds[name].values.tolist() == [0, 2, 0]
