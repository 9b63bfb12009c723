import math

import pytest

import worldkit as wk
from tests.worlds import Scripted, events, pond, still, world_of
from worldkit import strategies


def test_fines_escalate_and_everybody_bound_pays_the_fee():
    world, arena = pond(2, 5)
    arena.add_pact(2, fine=1, escalation=3, fee=0.5, name="rule")
    ds = world.run_rounds(3).isel(round=slice(1, None))
    assert ds.player_payoff.values.T.tolist() == [[1.5] * 3, [3.5, 1.5, -4.5]]
    assert ds.player_reputation.values.T.ravel() == pytest.approx([1, 1, 1, 0.8, 0.64, 0.512])
    assert ds.arena_fines.values.ravel().tolist() == [1, 3, 9]
    assert ds.arena_payoff.values.ravel().tolist() == [5, 3, -3]
    assert ds.total_wealth.values.tolist() == [5, 8, 5]
    assert [ds[f"arena_{n}"].sum() for n in ("bound", "violations", "caught")] == [6, 3, 3]
    assert arena.players["b"].offences == 3
    assert events(world, "caught", "round", "player", "value", "cause")[-1] == (3, "b", 9, "rule")


def test_reputation_recovers_only_under_a_pact():
    world, arena = pond(Scripted(9))
    pact = arena.add_pact(2)
    world.run_rounds(2)
    arena.remove_pact(pact)
    reputation = world.run_rounds(1).player_reputation.values.ravel()
    assert reputation == pytest.approx([1, 0.8, 0.84, 0.84])


def test_violations_are_caught_as_often_as_monitoring_says():
    world, arena = pond(capacity=1e9)
    arena.add_players(strategies.constant(3), 100)
    arena.add_pact(2, monitoring=0.3)
    ds = world.run_rounds(100)
    assert ds.arena_violations.sum() == 10_000
    assert ds.arena_caught.sum() == pytest.approx(3000, abs=150)


def test_each_pact_judges_but_reputation_falls_once():
    world, arena = pond(5)
    arena.add_pact(2, fine=1, escalation=10)
    arena.add_pact(3, fine=2, escalation=10)
    world.tick()
    player = arena.players["a"]
    assert (player.wealth, player.offences) == (5 - 1 - 20, 2)
    assert player.reputation == pytest.approx(0.8)


@pytest.mark.parametrize("first", ["residents", ["a", "b"]], ids=["resident", "signed"])
@pytest.mark.parametrize("second", ["residents", ["a", "b"]], ids=["resident", "signed"])
def test_under_two_pacts_both_fees_are_paid_and_reputation_changes_once(first, second):
    world, arena = pond(Scripted(9), 5)
    arena.add_pact(2, members=first, fine=0, fee=0.5)
    arena.add_pact(3, members=second, fine=0, fee=0.25)
    ds = world.run_rounds(3).isel(round=slice(1, None))
    expected = [0.8, 0.84, 0.872, 0.8, 0.64, 0.512]
    assert ds.player_reputation.values.T.ravel() == pytest.approx(expected)
    assert (ds.player_payoff == ds.player_harvest - 0.75).all()
    assert (ds.player_wealth == ds.player_payoff.cumsum("round")).all()
    assert (ds.total_wealth == ds.player_wealth.sum("player")).all()


def test_players_are_told_their_tightest_quota_and_next_fine():
    world, arena = pond(9, 9)
    arena.add_pact(6, monitoring=0, fine=7)
    arena.add_pact(4, members=["a"], fine=2, escalation=3)
    world.tick()
    seen = {
        name: (v.me.quota, v.arena.monitoring, v.arena.fine) for name, v in world.views().items()
    }
    assert seen == {"a": (4, 1, 6), "b": (6, 0, 7)}


def test_a_signature_binds_only_in_the_arena_and_again_on_return():
    world, arena = pond(5, 5)
    world.add_arena(still("away")).add_pact(1, members=[], fine=100)
    pact, a = arena.add_pact(2, members=["a"], fine=1), arena.players["a"]
    world.tick()
    world.migrate_agent(a, "away")
    assert pact.members == pact.absentees == (a,)
    assert world.views()["a"].me.quota == math.inf
    world.tick()
    world.migrate_agent(a, "pond")
    assert world.tick().events[0].player == "a"
    assert pact.absentees == ()
    assert [a.wealth, arena.players["b"].wealth] == [13, 15]


def test_signing_and_leaving_take_effect_next_turn():
    agent = Scripted(wk.Decision(5, sign="club"), 5, wk.Decision(5, leave="club"), 5)
    world, arena = pond(agent)
    arena.add_pact(2, members=[], fine=1, name="club")
    assert world.run_rounds(4).arena_fines.values.ravel().tolist() == [0, 0, 1, 1, 0]
    assert [view.pacts[0].binds_me for view in agent.views] == [False, True, True, False]
    assert world.events().kind.tolist() == ["signed", "caught", "left", "caught"]


def test_only_residents_sign_and_only_signed_pacts_are_signed():
    world, arena = pond(1)
    stranger = world.add_arena(still("away")).add_player(strategies.constant(1))
    with pytest.raises(ValueError, match="binds whoever is in its arena"):
        arena.add_pact(1).sign("a")
    with pytest.raises(ValueError, match="'away-0' is not in arena 'pond'"):
        arena.add_pact(1, members=[]).sign(stranger)
    with pytest.raises(ValueError, match="has not signed"):
        arena.pacts["pact-1"].leave("a")


def test_rounding_is_no_violation():
    world = world_of(still("lake"))
    world.arenas["lake"].add_players(strategies.reciprocal(0.1), 7)
    world.arenas["lake"].add_pact(0.1)
    assert world.run_rounds(50).arena_violations.sum() == 0


def test_a_treaty_records_breaches_and_enforces_nothing():
    world, _ = pond(Scripted(5, 6, 5, 5))
    world.add_arena(still("other")).add_player(strategies.constant(5))
    world.add_treaty(["pond", "other"], max_harvest=10, name="catch", terms={"seat": "pond"})
    floor = world.add_treaty(["pond", "other"], min_stock=80, name="floor")
    ds = world.run_rounds(4)
    assert ds.treaty_breached.values.T.tolist() == [[0, 0, 1, 0, 0], [0, 0, 0, 0, 1]]
    assert events(world, "breached", "target", "value") == [("catch", 11), ("floor", 79)]
    assert ds.total_harvest.sum() == 41
    assert floor.breached
    assert world.treaties["catch"].terms == {"seat": "pond"}
