"""Players and arenas as entities, between rounds."""

import gc
import math
import tracemalloc
import weakref

import pytest

import worldkit as wk
from tests.model.extension.parts import Boat, Logbook, held, lakes
from worldkit import strategies
from worldkit.components import Capacity, Harvest, Reputation, Residence, Stock, Wealth
from worldkit.ecs import SystemResult, system


@pytest.fixture
def world():
    return lakes()


def test_the_tables_are_served_as_components(world):
    ada, bo, lake, marsh = *world.players.values(), *world.arenas.values()
    buoy = world.ecs.spawn(Boat(1))
    world.tick()
    assert isinstance(world.ecs, wk.ecs.World)
    assert list(world.ecs.query_copies(Wealth, Harvest, Reputation, Residence)) == [
        (ada.entity, Wealth(13), Harvest(3), Reputation(1), Residence(lake.entity)),
        (bo.entity, Wealth(21), Harvest(1), Reputation(1), Residence(lake.entity)),
    ]
    assert list(world.ecs.query_copies(Stock, Capacity)) == [
        (lake.entity, Stock(96), Capacity(100)),
        (marsh.entity, Stock(50), Capacity(50)),
    ]
    everything = [lake.entity, marsh.entity, ada.entity, bo.entity, buoy]
    assert [entity for (entity,) in world.ecs.query_copies()] == everything
    assert world.ecs.to_frame(Wealth, Boat, Residence).values.tolist() == [[13, 4, lake.entity]]
    assert world.ecs.get_copy(lake.entity, Wealth) is None


def test_there_is_one_copy_of_the_state_even_as_the_tables_grow(world):
    ada, lake = world.players["ada"], world.arenas["lake"]
    lake.add_players(strategies.constant(0), n=1000)
    world.ecs.set(ada.entity, Wealth(7))
    assert ada.wealth == 7
    ada.update(wealth=8)
    assert world.ecs.get_copy(ada.entity, Wealth) == Wealth(8)
    assert world.to_dataset().total_wealth.item() == 28
    world.ecs.set(ada.entity, Wealth(9))
    assert world.to_dataset().total_wealth.item() == 29


def test_an_entity_works_wherever_a_name_does(world):
    ada, marsh = world.players["ada"], world.arenas["marsh"]
    assert (world.players[ada.entity], world.arenas[marsh.entity]) == (ada, marsh)
    assert marsh.entity not in world.players
    world.schedule(wk.Transfer(ada.entity, 1), at=3)
    assert world.scheduled == ((3, wk.Transfer("ada", 1)),)
    world.migrate_agent(ada.entity, to=marsh.entity)
    assert held(world, Residence)["ada"] == Residence(marsh.entity)
    assert held(world, Boat) == {"ada": Boat(4)}


def test_written_stock_and_reputation_are_kept_in_range(world):
    ada, lake = world.players["ada"], world.arenas["lake"]
    world.tick()
    for written, stock, reputation in [(-5, 0, 0), (500, 100, 1)]:
        world.ecs.set(lake.entity, Stock(written))
        world.ecs.set(ada.entity, Reputation(written))
        assert (lake.stock, ada.reputation) == (stock, reputation)
    assert world.run_rounds(1).arena_perturbed.sel(arena="lake").values.tolist() == [0, 0, 4]


def removal(entity, kind):
    result = SystemResult()
    result.record_update(entity, Wealth(0))
    result.record_remove(entity, kind)
    return result


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ecs, ada, lake: ecs.destroy(ada), "'ada'.*arena.remove_player"),
        (lambda ecs, ada, lake: ecs.destroy(lake), "'lake'.*world.remove_arena"),
        (lambda ecs, ada, lake: ecs.split_entity(ada), "world.split_player"),
        (lambda ecs, ada, lake: ecs.merge_entities(ada, lake), "world.merge_players"),
        (lambda ecs, ada, lake: ecs.set(ada, Residence(lake)), "read-only.*wk.Migrate"),
        (lambda ecs, ada, lake: ecs.set(lake, Capacity(1)), "read-only.*wk.SetParameter"),
        (lambda ecs, ada, lake: ecs.set(ada, Wealth(math.nan)), "'ada' must be a finite number"),
        (lambda ecs, ada, lake: ecs.set(lake, Wealth(1)), "Only players have Wealth"),
        (lambda ecs, ada, lake: ecs.spawn(Boat(1), Stock(1)), "Only arenas have Stock"),
        (lambda ecs, ada, lake: ecs.apply_result(removal(ada, Harvest)), "cannot be removed"),
        (lambda ecs, ada, lake: ecs.spawn(wk.CloseArena(lake)), "world.perturb"),
        (lambda ecs, ada, lake: ecs.snapshot(), r"world.snapshot\(\)"),
    ],
)
def test_what_would_break_the_commons_is_refused_and_changes_nothing(world, call, message):
    world.tick()
    before = world.snapshot()
    with pytest.raises(wk.WorldkitError, match=message):
        call(world.ecs, world.players["ada"].entity, world.arenas["lake"].entity)
    assert world.snapshot() == before


@pytest.mark.parametrize("value", [Wealth(1), Boat(1)])
def test_a_player_passed_for_their_entity_is_told_so(world, value):
    with pytest.raises(TypeError, match=r"Pass its \.entity"):
        world.ecs.set(world.players["ada"], value)


def test_a_closed_world_can_be_read_but_not_changed(world):
    world.close()
    assert held(world, Wealth)["ada"] == Wealth(10)
    with pytest.raises(wk.StateError, match="closed"):
        world.ecs.set(world.players["ada"].entity, Wealth(0))


def test_a_removed_player_takes_their_components_away(world):
    lake, entity = world.arenas["lake"], world.players["ada"].entity
    lake.remove_player("ada")
    assert not world.ecs.has(entity)
    assert list(held(world, Wealth)) == ["bo"]
    lake.add_player(strategies.constant(1), name="ada")
    assert held(world, Boat) == {}


def test_components_leave_and_arrive_with_their_arena(world):
    lake = world.arenas["lake"]
    world.ecs.set(lake.entity, Logbook(["deep"]))
    world.ecs.set(world.players["bo"].entity, Boat(2))
    world.remove_arena(lake).remove_player("bo")
    assert list(world.ecs.query_copies(Boat)) == list(world.ecs.query_copies(Logbook)) == []
    with pytest.raises(wk.StateError, match="in no world"):
        _ = lake.entity
    other = wk.World()
    other.add_arena(wk.Arena("pond")).add_players(strategies.constant(1), n=3)
    other.add_arena(lake)
    assert held(other, Boat) == {"ada": Boat(4)}
    assert other.ecs.get_copy(lake.entity, Logbook) == Logbook(["deep"])


def test_a_world_that_never_touches_the_ecs_has_none():
    world = wk.World()
    world.add_arena(wk.Arena("lake")).add_players(strategies.constant(1), n=3)
    world.split_player("lake-0")
    world.run_rounds(2)
    world.restore(world.fork().snapshot())
    assert world._extension is None


def test_columns_make_no_object_for_each_player():
    world, blocks = wk.World(), []
    world.add_arena(wk.Arena("sea")).add_players(strategies.constant(0), n=50_000)

    @system(writes=(Wealth,))
    def grant(w):
        tracemalloc.start()
        w.columns(Wealth)[0].amount += 1
        blocks.append(len(tracemalloc.take_snapshot().traces))
        tracemalloc.stop()

    world.register_system(grant)
    assert world.tick().aggregated["total_wealth"] == 50_000
    assert blocks[0] < 500


def test_a_dropped_world_is_collected():
    world = lakes()
    world.register_system(system()(lambda w: None))
    world.tick()
    reference = weakref.ref(world)
    del world
    gc.collect()
    assert reference() is None
