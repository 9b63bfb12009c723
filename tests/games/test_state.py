import copy
import pickle
from contextlib import nullcontext
from typing import Annotated, Literal

import cloudpickle
import numpy as np
import pytest
from annotated_types import Interval

import worldkit as wk
from tests.cells import Notebook
from tests.games.parts import Greed, Market, Mind, Weir, both_ways, greedy, mindful
from tests.worlds import Scripted, pond, world_of
from worldkit import strategies

pytestmark = pytest.mark.filterwarnings("error")


@both_ways
def test_a_strategy_writes_its_own_state_and_reads_the_arenas_and_the_worlds(way):
    world, arena = pond(way(mindful()), 1)
    world.set(Market(rate=2))
    arena.set(Weir(height=7))
    ds = world.run_rounds(2)
    assert ds.player_action.sel(player="a")[1:].values.tolist() == [2.25, 2.125]
    assert world.players["a"].get(Mind) == Mind(0.125, 2, False, [[0, 0, 0], [7, 7, 0]])
    assert world.players["b"].get(Mind) == Mind()
    assert ds.player_turns.values.tolist() == [[0, 0], [1, 0], [2, 0]]
    assert ds.label_trust.sel(label="mindful").values.tolist() == [0.5, 0.25, 0.125]
    assert (ds.world_rate.dims, ds.arena_height.dims) == (("round",), ("round", "arena"))
    assert "player_seen" not in ds
    assert world.players["a"].history.wary.tolist() == [0, 1, 0]


def test_get_gives_a_copy_in_the_fields_own_types_and_joins_nothing():
    world, _ = pond(1)
    mind = world.players["a"].get(Mind)
    assert [type(each) for each in vars(mind).values()] == [float, int, bool, np.ndarray]
    mind.seen[0, 0] = 5
    assert world.players["a"].get(Mind) == Mind()
    assert "label_trust" not in world.to_dataset()


def test_a_group_takes_one_value_or_one_each_and_newcomers_get_the_defaults():
    world, arena = pond()
    group = arena.add_players(strategies.constant(1), n=3)
    group.set(Mind(trust=[0.1, 0.2, 0.6], turns=4, seen=np.ones((2, 3))))
    late = arena.add_player(strategies.constant(1), label="late")
    assert group.get(Mind).trust.tolist() == [0.1, 0.2, 0.6]
    assert (group[2].get(Mind).turns, group[2].get(Mind).seen.sum(), late.get(Mind)) == (
        4,
        6,
        Mind(),
    )
    assert world.to_dataset().label_trust[0].values == pytest.approx([0.3, 0.5])
    arena.remove_player(group[1])
    with pytest.raises(wk.StaleHandleError, match="pond-1"):
        group.set(Mind())


@pytest.mark.parametrize(
    ("attempt", "problem"),
    [
        (lambda w, p: Mind(trsut=1), "Did you mean 'trust'"),
        (lambda w, p: p.set(Mind(trust=1.5)), "Mind.trust is 1.5.*from 0 to 1"),
        (lambda w, p: p.set(Mind(trust=np.nan)), "Mind.trust is nan"),
        (lambda w, p: p.set(Mind(turns=1.7)), "Mind.turns holds whole numbers"),
        (lambda w, p: p.set(Mind(wary=2)), "Mind.wary holds True or False"),
        (lambda w, p: p.set(Mind(trust="0.5")), "Mind.trust holds numbers"),
        (lambda w, p: p.set(Mind(trust=[0.5])), "Mind.trust takes one number"),
        (lambda w, p: p.set(Mind(trust=0.9, seen=np.zeros(3))), r"shape \(2, 3\)"),
        (lambda w, p: p.set(Weir()), "Weir is a wk.ArenaState"),
        (lambda w, p: w.get(Mind), "Mind is a wk.PlayerState"),
        (lambda w, p: p.set(Mind), r"set\(Mind\(...\)\)"),
        (lambda w, p: p.get(Mind()), r"get\(Mind\)"),
        (lambda w, p: p.get(wk.PlayerState), "not a class of state"),
    ],
)
def test_a_bad_value_is_named_and_changes_nothing(attempt, problem):
    world, _ = pond(1)
    before = world.snapshot()
    with pytest.raises(wk.WorldkitError, match=problem):
        attempt(world, world.players["a"])
    assert world.snapshot() == before


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("(wk.PlayerState): size: float", "X.size needs a default"),
        ("(wk.PlayerState): size = 1.0", "no fields"),
        ("(wk.PlayerState): size: str = 'a'", "X.size is declared as"),
        ("(wk.PlayerState): size: int = 1.5", "X.size holds whole numbers"),
        ("(wk.PlayerState): size: 'Nope' = 1", "annotation of X is unknown"),
        ("(wk.ArenaState, heritable=True): size: float = 1", "only a PlayerState"),
    ],
)
def test_a_bad_class_is_refused_where_it_is_written(body, problem):
    with pytest.raises(wk.WorldkitError, match=problem):
        Notebook(f"class X{body}")


@both_ways
@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("weir.height = 1", "Weir.* is read-only here"),
        ("market.rate += 1", "Market.* is read-only here"),
        ("mind.trsut = 1", "Did you mean 'trust'"),
        ("x = weir.hieght", "Did you mean 'height'"),
        ("others[0].wealth = 1", "read-only|can't set"),
        ("x = others[0].welth", "welth"),
        ("depths.at[0] = 1", "read-only"),
        ("depths.at.fill(1)", "read-only"),
        ("depths.at.flat[0] = 1", "read-only"),
        ("depths.at += 1", "read-only"),
    ],
)
def test_a_slip_in_a_function_is_named_with_its_line_before_any_round(line, problem, way):
    book = Notebook(
        "from tests.games.parts import *",
        "class Depths(wk.ArenaState): at: np.ndarray = np.zeros(2)",
        "@wk.strategy\ndef slip(me, arena, rng, mind: Mind, weir: Weir, market: Market, "
        f"depths: Depths, others: wk.Players):\n    {line}\n    return 1.0",
    )
    world, _ = pond(chosen := way(book.slip()), 1)
    kind = wk.CompileError if chosen.definition.compiled else wk.RoundError
    with pytest.raises(kind, match=problem) as caught:
        world.tick()
    assert f"line 3:\n    {line}" in str(caught.value) or kind is wk.RoundError
    assert world.global_clock == 0


@both_ways
def test_a_field_of_whole_numbers_is_never_rounded_and_the_round_is_undone(way):
    @wk.strategy
    def counting(me, arena, rng, mind: Mind):
        mind.seen += 1
        mind.turns = arena.turn / 2 + 0.5 * (arena.turn == 1) + 0.5 * (arena.turn == 2)
        return 1.0

    world, _ = pond(way(counting()))
    with pytest.raises(wk.RoundError, match=r"round 3.*Mind\.turns holds whole numbers, not 1\.5"):
        world.run_rounds(5)
    assert world.players["a"].get(Mind) == Mind(turns=1, seen=np.full((2, 3), 2))


@both_ways
def test_a_function_that_leaves_a_fields_range_stops_the_round(way):
    @wk.strategy
    def gullible(me, arena, rng, mind: Mind):
        mind.trust += 0.4
        return 1.0

    world, _ = pond(way(gullible()))
    with pytest.raises(wk.RoundError, match=r"Mind\.trust is set outside its range, 0 to 1"):
        world.run_rounds(2)
    assert world.players["a"].get(Mind).trust == 0.9


@both_ways
def test_a_function_that_sets_a_field_to_nan_stops_the_round(way):
    class Reef(wk.ArenaState):
        habitat: float = 1.0

    @wk.engine
    def tending(arena, actions, harvest, payoff, rng, reef: Reef):
        reef.habitat = actions.mean() if len(actions) else np.nan

    world = wk.World()
    world.add_arena(wk.Arena("bay", way(tending())))
    with pytest.raises(wk.RoundError, match=r"Reef\.habitat is set to NaN"):
        world.tick()


def test_a_clash_of_names_is_refused_and_record_false_avoids_it():
    class Pump(wk.ArenaState):
        height: float = 1.0

    class Purse(wk.PlayerState):
        wealth: float = 1.0

    class Quiet(wk.ArenaState, record=False):
        height: float = 2.0

    world, arena = pond(mindful())
    world.track("world_rain", lambda _: 0)
    rain = type("Rain", (wk.WorldState,), {"__annotations__": {"rain": float}, "rain": 0.0})
    for holder, state in ((arena, Pump()), (world.players["a"], Purse()), (world, rain())):
        with pytest.raises(wk.InvalidValueError, match="has that name already"):
            holder.set(state)
    with pytest.raises(wk.InvalidValueError, match="cannot be tracked"):
        world.track("arena_height", lambda _: 0)
    other = wk.Arena("other")
    other.set(Pump())
    with pytest.raises(wk.InvalidValueError, match="Pump would be recorded as 'arena_height'"):
        world.add_arena(other)
    arena.set(Quiet())
    assert (list(world.arenas), world.run_rounds(1).arena_height.max()) == (["pond"], 10)


def test_state_that_joins_late_has_its_defaults_in_the_past_and_is_missing_once_gone():
    world, arena = pond(1, 2)
    world.run_rounds(1)
    fork = world.fork()
    world.players["a"].set(Greed(5))
    world.tick()
    arena.remove_player("a")
    np.testing.assert_array_equal(
        world.run_rounds(1).player_greed, [[3, 3], [3, 3], [5, 3], [np.nan, 3]]
    )
    assert "player_greed" not in fork.run_rounds(1)


def test_state_goes_wherever_its_owner_goes():
    world = world_of("x", "y")
    ada = world.arenas["x"].add_player(greedy(), name="ada")
    ada.set(Greed(5))
    world.arenas["y"].set(Weir(3))
    world.migrate_agent(ada, "y")
    assert world.run_rounds(1).total_harvest[1] == 5
    restored, elsewhere = wk.World(), world_of("z")
    restored.restore(world.snapshot())
    elsewhere.arenas["z"].add_player(mindful())
    copies = [world.fork(), restored, pickle.loads(cloudpickle.dumps(world)), elsewhere]
    twin = world.arenas["y"].copy("twin")
    elsewhere.add_arena(world.remove_arena("y"))
    for each in copies:
        assert (each.players["ada"].get(Greed), each.arenas["y"].get(Weir)) == (Greed(5), Weir(3))
    assert (twin.players["twin-0"].get(Greed), twin.get(Weir)) == (Greed(5), Weir(3))
    assert (ada.get(Mind), elsewhere.players["z-0"].get(Greed)) == (Mind(), Greed())
    copies[0].players["ada"].set(Greed(1))
    assert ada.get(Greed) == Greed(5)


def test_merging_and_splitting_follow_the_class():
    class Nets(wk.PlayerState):
        nets: int = 2

        def __combine__(self, other):
            return Nets(self.nets + other.nets)

        def __split__(self):
            return Nets(self.nets / 2), Nets(self.nets / 2)

    world, _ = pond(1, 2)
    for name, count in (("a", 1), ("b", 5)):
        world.players[name].set(Nets(count))
        world.players[name].set(Greed(count))
    firm = world.merge_players("a", "b")
    assert (firm.get(Nets), firm.get(Greed)) == (Nets(6), Greed(5))
    left, _ = world.split_player(firm)
    assert (left.get(Nets), left.get(Greed)) == (Nets(3), Greed(5))
    with pytest.raises(ValueError, match="whole numbers"):
        world.split_player(left)
    assert len(world.players) == 2


def test_systems_read_and_write_the_same_state():
    @wk.ecs.system(writes=(Market, Mind, Weir))
    def inflation(w):
        w[wk.ecs.SystemEntity.WORLD, Market] = Market(w.singleton(Market).rate + 1)
        (minds,) = w.columns(Mind)
        minds.seen[:, 0, 0] += minds.turns
        for entity, weir in w(Weir):
            w[entity, Weir] = Weir(weir.height / (3 - w.singleton(Market).rate // 4 * 3))

    world, arena = pond(mindful())
    world.register_system(inflation)
    assert world.run_rounds(2).player_action[1:, 0].values.tolist() == [1.25, 2.125]
    ada = world.players["a"]
    before = copy.deepcopy((world.get(Market), ada.get(Mind), arena.get(Weir)))
    assert (before[1].seen[0, 0], world.ecs.get_copy(ada.entity, Mind)) == (3, before[1])
    with pytest.raises(wk.RoundError, match="inflation"):
        world.tick()
    assert (world.get(Market), ada.get(Mind), arena.get(Weir)) == before
    world.ecs.set(ada.entity, Greed(2))
    assert ada.get(Greed) == Greed(2)
    assert world.ecs.to_frame(Mind).turns.tolist() == [2]
    for attempt in (lambda: world.ecs.set(arena.entity, Mind()), lambda: world.ecs.spawn(Market())):
        with pytest.raises(wk.InvalidValueError, match="Only"):
            attempt()


def test_an_agent_sees_state_as_it_was_when_it_decided():
    world, arena = pond(watcher := Scripted(), mindful())
    world.tick()
    arena.set(Weir(1))
    (view,) = watcher.views
    assert (view.get(Weir), view.get(Mind), view.get(Greed)) == (Weir(), Mind(), Greed())


def test_a_cell_that_is_run_again_gives_the_same_class_with_its_new_defaults():
    cell = "class Purse(wk.PlayerState):\n    coins: float = {}"
    book = Notebook(
        cell.format(1), "@wk.strategy\ndef spend(me, arena, rng, p: Purse): return p.coins"
    )
    book.run(cell.format(4))
    world, _ = pond(book.spend())
    assert world.tick().aggregated["total_harvest"] == 4
    book.run(cell.format(4) + "\n    notes: float = 0")
    with pytest.raises(wk.InvalidValueError, match="different state called Purse"):
        world.players["a"].set(book.Purse())
    world, arena = pond(1)
    before = world.snapshot()
    with pytest.raises(wk.InvalidValueError, match="still asks for the earlier class"):
        arena.add_player(book.spend())
    with pytest.raises(wk.InvalidValueError, match="still asks for the earlier class"):
        world.players["a"].update(strategy=book.spend(), wealth=5)
    assert world.snapshot() == before


def test_postponed_annotations_find_a_class_beside_the_function():
    book = Notebook("""
        from __future__ import annotations
        def build():
            class Purse(wk.PlayerState):
                coins: float = 4.0
            @wk.strategy
            def spend(me, arena, rng, purse: Purse): return purse.coins
            return spend()
        @wk.strategy
        def lost(me, arena, rng, purse: Wallet): return 1.0
    """)
    world = pickle.loads(cloudpickle.dumps(pond(book.build())[0]))
    assert world.fork().tick().aggregated["total_harvest"] == 4
    with pytest.raises(wk.InvalidTypeError, match="annotation of `purse`, 'Wallet', names nothing"):
        pond(book.lost)


@both_ways
def test_a_parameter_may_be_a_word_or_an_arena(way):
    @wk.strategy
    def homing(me, arena, rng, home: wk.Arena, mood: Literal["calm", "keen"] = "calm"):
        return (arena.index == home) + 2.0 * (mood == "keen")

    world = world_of("x", "y")
    for arena in world.arenas.values():
        player = arena.add_player(way(homing(world.arenas["y"], "keen")))
    assert repr(player.strategy) == "homing(home='y', mood='keen')"
    assert world.run_rounds(1).arena_harvest[1].values.tolist() == [2, 3]
    with pytest.raises(wk.InvalidValueError, match="Did you mean 'keen'"):
        homing("y", "ken")
    player.update(strategy=way(homing("z")))
    with pytest.raises(wk.UnknownNameError, match="No arena 'z' for `home` of homing"):
        world.tick()


def test_huge_state_for_many_players_is_refused_before_it_is_made():
    class Atlas(wk.PlayerState):
        cells: np.ndarray = np.zeros((100, 100))

    @wk.strategy
    def mapping(me, arena, rng, atlas: Atlas):
        return 1.0

    world, arena = pond()
    with pytest.raises(wk.LimitError, match="Atlas takes 80,000 bytes for each of 1,000,000"):
        arena.add_players(mapping(), n=10**6)
    crowd = arena.add_players(strategies.constant(0), n=10**6)
    with pytest.raises(wk.LimitError):
        crowd[0].set(Atlas())
    assert len(world.players) == 10**6


@both_ways
def test_an_engine_that_returns_nothing_leaves_the_stock_less_the_harvest(way):
    @wk.engine
    def mine(arena, actions, harvest, payoff, rng, capacity=100.0):
        wk.serve(arena, actions, harvest, rng)

    ds = pond(0.1, 0.2, 0.7, engine=way(mine()))[0].run_rounds(2)
    assert ds.total_stock.values == pytest.approx([100, 99, 98])
    assert not ds.arena_growth.any()


class Tally(wk.PlayerState):
    counts: np.ndarray = np.array([1, 2])
    shares: np.ndarray = np.array([0.25, 0.75])
    odds: Annotated[float, Interval(ge=0, le=1)] = 0.5


@pytest.mark.slow
@both_ways
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("own.shares = own.shares[::-1]", Tally(shares=[0.75, 0.25])),
        ("own.shares = own.counts", Tally(shares=[1, 2])),
        ("own.counts[1] = 4 * own.shares[1]", Tally(counts=[1, 3])),
        ("own.counts[1] = own.shares[1]", None),
        ("own.counts[:] = own.shares", None),
        ("own.counts = own.shares", None),
        ("own.shares = np.zeros(3)", None),
    ],
)
def test_an_array_is_assigned_as_in_numpy_and_never_rounded(line, expected, way):
    book = Notebook()
    book.Tally = Tally
    book.run(f"@wk.strategy\ndef count(me, arena, rng, own: Tally):\n    {line}\n    return 1")
    world, _ = pond(way(book.count()))
    with pytest.raises(wk.RoundError, match="cannot hold") if expected is None else nullcontext():
        world.tick()
    assert world.players["a"].get(Tally) == (expected or Tally())


def test_a_refused_call_to_the_ecs_joins_no_state():
    world, _ = pond(1)
    with pytest.raises(wk.InvalidValueError, match="from 0 to 1"):
        world.ecs.set(world.players["a"].entity, Tally(odds=7))
    with pytest.raises(TypeError):
        world.ecs.register_systems(wk.ecs.system(reads=(Tally,))(lambda w: None), "junk")
    assert "label_odds" not in world.to_dataset()


@pytest.mark.parametrize(
    ("source", "slip"),
    [
        ("@wk.engine\ndef e(arena, a, h, paid, rng): paid = -a", r"Write `paid\[:\] = ...`"),
        ("@wk.engine(targeted=True)\ndef e(arena, a, h, paid, rng): paid -= 1", "ties: wk.Ties"),
    ],
)
def test_an_engine_that_can_hardly_be_meant_is_refused(source, slip):
    with pytest.raises(wk.WorldkitError, match=slip):
        Notebook(source)
