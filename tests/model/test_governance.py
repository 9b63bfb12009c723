import asyncio

import pytest
import xarray as xr

import worldkit as wk
from tests.worlds import (
    Governor,
    Scripted,
    assert_books_balance,
    busy_river,
    events,
    pond,
    state_of,
    still,
)
from worldkit import governance, strategies

CHANGES = [
    (wk.SetStock("pond", 30), lambda w: w.arenas["pond"].stock, 30),
    (wk.SetStock("pond", 300), lambda w: w.arenas["pond"].stock, 100),
    (wk.ScaleStock("pond", 0.25), lambda w: w.arenas["pond"].stock, 25),
    (wk.SetParameter("pond", "price", 2), lambda w: w.arenas["pond"].engine.parameters["price"], 2),
    (wk.SetParameter("pond", "capacity", 40), lambda w: w.arenas["pond"].stock, 40),
    (wk.SetLimit("pond", 2), lambda w: w.arenas["pond"].limit, 2),
    (wk.SetLimit("pond", None), lambda w: w.arenas["pond"].limit, None),
    (wk.SetLinkRate("pond->far", 0.5), lambda w: w.links["pond->far"].rate, 0.5),
    (wk.Transfer("a", -4), lambda w: w.summary()["aggregated"]["total_wealth"], -4),
    (wk.Migrate("a", "far"), lambda w: w.players["a"].arena.name, "far"),
    (wk.Exclude("a", "far"), lambda w: w.players["a"].arena.name, "far"),
    (wk.CloseArena("pond"), lambda w: w.arenas["pond"].close_reason, "governance"),
]


@pytest.mark.parametrize(("change", "look", "expected"), CHANGES, ids=[repr(c[0]) for c in CHANGES])
@pytest.mark.parametrize("cause", ["manual", "schedule", "Governor"])
def test_a_perturbation_does_the_same_whoever_issues_it(change, look, expected, cause):
    world, _ = pond(0, limit=9)
    world.add_link("pond", world.add_arena(still("far")), rate=0)
    if cause == "schedule":
        world.schedule(change, at=1)
    elif cause == "Governor":
        world.add_meta_agent(Governor({1: change}))
    world.tick()
    if cause == "manual":
        world.perturb(change)
    assert look(world) == expected
    assert world.events()[["round", "cause"]].values.tolist() == [[1, cause]]
    assert_books_balance(world.run_rounds(2))
    assert eval(repr(change), vars(wk)) == change


def test_all_see_one_snapshot_after_the_links_and_act_in_order():
    own, first, last = (Governor({1: [wk.Transfer("a", n)]}) for n in (1, 2, 4))
    world, arena = pond()
    arena.add_player(strategies.constant(10), name="a", governance=own)
    world.add_link("pond", world.add_arena(still("far", 0)), rate=0.5)
    world.schedule(wk.Transfer("a", 5), at=1)
    world.add_treaty(["pond", "far"], max_harvest=5)
    for agent in (first, governance.EnforceTreaties(rounds=0, fine=3), last):
        world.add_meta_agent(agent)
    world.tick()
    assert [value for (value,) in events(world, "transfer", "value")] == [1, 2, -3, 4, 5]
    for snapshot in (own.seen[0], first.seen[0], last.seen[0]):
        assert (snapshot.arenas["pond"].stock, snapshot.players["a"].wealth) == (45, 10)
    seen = last.seen[0]
    assert (seen.round, seen.aggregated["total_stock"]) == (1, 90)
    assert seen.treaties["treaty-0"].breached


def test_a_snapshot_is_read_only():
    world, _ = pond(1)
    agent = world.add_meta_agent(Governor())
    world.tick()
    (snapshot,) = agent.seen
    with pytest.raises(AttributeError):
        snapshot.round = 9
    with pytest.raises(AttributeError):
        snapshot.arenas["pond"].stock = 0
    with pytest.raises(TypeError):
        snapshot.players["a"] = None


def test_a_players_own_governance_reaches_only_their_arena():
    world, arena = pond()
    world.add_arena(still("far")).add_player(strategies.constant(0), name="z")
    orders = [wk.SetStock("far", 1), wk.Transfer("z", 1), wk.SetStock("pond", 7)]
    player = arena.add_player(strategies.constant(0), name="a", governance=Governor({1: orders}))
    world.tick()
    assert (list(player.governance.seen[0].players), arena.stock) == (["a"], 7)
    assert (world.arenas["far"].stock, world.players["z"].wealth) == (100, 0)
    assert world.events().kind.tolist() == ["refused", "refused", "set_stock"]


def test_meta_agents_may_be_async_or_generators_and_use_what_they_see():
    class Taxman:
        def govern(self, snapshot):
            yield from (wk.Transfer(p, -p.last_harvest / 2) for p in snapshot.players.values())

    class Ranger:
        async def govern(self, snapshot):
            await asyncio.sleep(0)
            return wk.SetStock(snapshot.arenas["pond"], 100)

    world, arena = pond(4)
    world.add_meta_agent(Taxman())
    world.add_meta_agent(Ranger())
    world.tick()
    assert (arena.stock, world.players["a"].wealth) == (100, 2)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [(KeyError("x"), "KeyError"), ([3], "not a perturbation"), (wk.SetStock("uper", 1), "'upper'")],
)
def test_a_failing_meta_agent_is_named_and_its_round_undone(answer, complaint):
    world = busy_river()
    world.add_meta_agent(Governor({12: answer}))
    world.run_rounds(11)
    before = state_of(world)
    with pytest.raises(wk.RoundError, match=f"round 12, the meta-agent Governor.*{complaint}"):
        world.tick()
    assert state_of(world) == before


def test_a_python_meta_agent_that_does_nothing_leaves_the_dataset_identical():
    fused, stepped = busy_river(record="players"), busy_river(record="players")
    stepped.add_meta_agent(Governor())
    xr.testing.assert_identical(fused.run_rounds(150), stepped.run_rounds(150))
    assert fused.events().equals(stepped.events())
    assert {"caught", "excluded", "migrated", "moratorium", "transfer"} <= set(fused.events().kind)


def test_the_events_say_why_a_player_was_excluded_and_by_whom():
    world, arena = pond(1, 5)
    arena.add_pact(2, fine=1, name="two each")
    junk = world.add_arena(still("junk", 0))
    world.add_meta_agent(governance.ExcludeViolators(junk, after=2))
    world.run_rounds(5)
    assert world.events().drop(columns="arena").values.tolist() == [
        [1, "caught", "b", "two each", 1, "two each"],
        [2, "caught", "b", "two each", 1, "two each"],
        [2, "excluded", "b", "junk", 2, "ExcludeViolators(to='junk', after=2)"],
    ]
    assert list(junk.players) == ["b"]


def test_exclusion_finds_earlier_offences_and_waits_for_room():
    world, arena = pond(Scripted(5))
    arena.add_pact(2)
    world.add_arena(still("junk", max_players=1)).add_player(strategies.constant(0))
    world.run_rounds(2)
    world.add_meta_agent(governance.ExcludeViolators("junk", after=1))
    world.schedule(wk.Migrate("junk-0", "pond"), at=4)
    world.run_rounds(4)
    assert events(world, "refused", "round") == [(3,), (4,)]
    assert events(world, "excluded", "round") == [(5,)]


def test_a_moratorium_holds_until_the_stock_is_back_and_keeps_the_limit():
    world, arena = pond(99, limit=30)
    world.add_meta_agent(governance.Moratorium(below=0.5, reopen=0.8))
    world.schedule(wk.SetStock("pond", 70), at=3)
    world.schedule(wk.SetStock("pond", 80), at=4)
    assert world.run_rounds(6).total_harvest.values.tolist() == [0, 30, 30, 0, 0, 0, 30]
    assert arena.limit == 30


def test_one_meta_agent_cannot_lift_anothers_moratorium_and_removal_lifts_its_own():
    world, _ = pond(10, stock=50)
    strict = world.add_meta_agent(governance.Moratorium(below=0.9, reopen=0.9))
    world.add_meta_agent(governance.Moratorium(below=0.45, reopen=0.5))
    world.schedule(wk.SetStock("pond", 80), at=1)
    world.run_rounds(4)
    world.remove_meta_agent(strict)
    assert world.run_rounds(1).total_harvest.values.tolist() == [0, 10, 0, 0, 0, 10]


def test_enforcing_a_treaty_fines_and_pauses_its_parties_alone():
    world, _ = pond(4)
    for name in ("party", "outsider"):
        world.add_arena(still(name)).add_player(strategies.constant(4))
    world.add_treaty(["pond", "party"], max_harvest=5)
    world.add_meta_agent(governance.EnforceTreaties(rounds=2, fine=1))
    assert world.run_rounds(5).total_harvest.values.tolist() == [0, 12, 4, 4, 12, 4]
    assert world.players_frame().wealth.tolist() == [6, 6, 20]


def test_redistribution_narrows_the_gap_and_keeps_the_total():
    world, _ = pond(0, 10)
    world.add_meta_agent(governance.Redistribute(0.4))
    assert world.run_rounds(1).player_wealth[1].values == pytest.approx([2, 8])
    assert events(world, "redistributed", "value") == [(2,)]


def test_a_schedule_can_be_read_and_cancelled():
    world, arena = pond(0)
    late, soon = wk.SetStock("pond", 1), wk.Transfer("a", 1)
    world.schedule(late, at=3)
    world.schedule(wk.Transfer(world.players["a"].id, 1), at=1)
    assert world.scheduled == ((1, soon), (3, late))
    world.tick()
    world.unschedule(late, at=3)
    world.run_rounds(5)
    assert (world.scheduled, arena.stock, world.players["a"].wealth) == ((), 100, 1)


def depleted(agent):
    """A pond at 20 of 100, from which one player asks 5."""
    world, _ = pond(5, stock=20)
    world.add_meta_agent(agent)
    return world


class Lenient(governance.Moratorium):
    def govern(self, snapshot):
        return [wk.SetLimit("pond", 2)]


class Limiter:
    govern = Lenient.govern


class Mixed(governance.Moratorium, Limiter):
    pass


@pytest.mark.parametrize("kind", [Lenient, Mixed])
def test_a_subclass_of_a_built_in_has_its_own_govern_called_in_place_of_the_rule(kind):
    world = depleted(kind(below=0.5, reopen=0.6))
    assert world.run_rounds(3).total_harvest.values.tolist() == [0, 5, 2, 2]
    with pytest.raises(wk.InvalidValueError, match="Python agent"):
        world.to_code()


class Late(governance.Moratorium):
    def govern(self, snapshot):
        yield wk.Transfer("a", 1)
        if snapshot.round >= 2:
            yield from super().govern(snapshot)


def test_a_subclass_gets_the_built_in_rule_in_the_rounds_in_which_it_asks_for_it():
    world = depleted(Late(below=0.5, reopen=0.6))
    restored = wk.World()
    restored.restore(world.snapshot())
    for each in (world.fork(), restored, world):
        assert each.run_rounds(4).total_harvest.values.tolist() == [0, 5, 5, 0, 0]
        assert each.players["a"].wealth == 14


def test_a_subclass_with_no_govern_keeps_the_compiled_rule():
    class Local(governance.Moratorium):
        pass

    world = depleted(Local(below=0.5, reopen=0.6))
    assert world.run_rounds(2).total_harvest.values.tolist() == [0, 5, 0]
    with pytest.raises(wk.InvalidTypeError, match="governs a whole world"):
        world.arenas["pond"].add_player(strategies.constant(1), governance=world.meta_agents[0])
