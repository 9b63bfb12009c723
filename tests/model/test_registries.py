import gc
import weakref

import pytest

import worldkit as wk


def test_a_registry_creates_finds_lists_and_removes_worlds():
    registry = wk.WorldRegistry()
    mine = registry.create_world("mine", seed=3)
    again = registry.create_world("again", owner_key=mine.owner_key)
    theirs = registry.create_world("theirs")
    world = registry.get_world(mine.world_id)
    assert (world.name, world.seed, world.id, mine.name) == ("mine", 3, mine.world_id, "mine")
    assert [w.name for w in registry.list_worlds(owner_key=again.owner_key)] == ["mine", "again"]
    assert len(registry.list_worlds()) == 3
    assert registry.list_worlds(owner_key="") == []
    assert registry.check_owner(mine.world_id, mine.owner_key)
    for id, key in ((mine.world_id, theirs.owner_key), ("?", mine.owner_key), (mine.world_id, "é")):
        assert not registry.check_owner(id, key)
    gone = weakref.ref(registry.remove_world(theirs.world_id))
    gc.collect()
    assert gone() is registry.get_world(theirs.world_id) is None
    with pytest.raises(KeyError):
        registry.remove_world(theirs.world_id)


def test_the_default_registries_compose_a_world():
    world_id = wk.world_registry.create_world("shared").world_id
    ticket = wk.arena_registry.create_arena("lake", wk.engines.geometric(), stock=5)
    arena = wk.arena_registry.get_arena(ticket.arena_id)
    assert wk.arena_registry.check_owner(ticket.arena_id, ticket.owner_key)
    assert wk.arena_registry.list_arenas(owner_key=ticket.owner_key) == [arena]
    assert wk.world_registry.get_world(world_id).add_arena(arena).stock == 5
    assert wk.arena_registry.remove_arena(ticket.arena_id).world.id == world_id
    wk.world_registry.remove_world(world_id)


def test_an_owner_key_reaches_no_output(tmp_path):
    registry = wk.WorldRegistry()
    ticket = registry.create_world("secretive", log_dir=tmp_path)
    world = registry.get_world(ticket.world_id)
    world.add_arena(wk.Arena("lake"))
    outputs = [
        world.run_rounds(2).attrs,
        ticket,
        registry,
        world,
        world.summary(),
        world.snapshot(),
    ]
    outputs += [path.read_text("utf-8") for path in tmp_path.rglob("*.jsonl")]
    assert ticket.owner_key not in repr(outputs)
