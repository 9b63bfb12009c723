"""What a system sees, and how a group's changes are committed."""

import pytest

from tests.ecs.parts import (
    Anchored,
    Brittle,
    Credits,
    DictStorage,
    Hold,
    Name,
    Position,
    Velocity,
    run,
    values,
)
from worldkit.ecs import Query, Shared, SystemEntity, SystemResult, World, system


def test_a_movement_system(world):
    boats = [world.spawn(Position(i, 0), Velocity(1, 2)) for i in range(3)]
    world.set(boats[1], Anchored())

    @system(reads=(Position, Velocity), writes=(Position,))
    def move(w):
        for entity, pos, vel in w.query(Query(Position, Velocity).excluding(Anchored)):
            w[entity, Position] = Position(pos.x + vel.dx, pos.y + vel.dy)

    world.register_system(move)
    assert world.tick() is None
    assert values(world, Position) == [Position(1, 2), Position(1, 0), Position(3, 2)]


def test_indexing_and_handles_read_the_buffer_while_the_world_waits(world):
    entity = world.spawn(Position(0), Velocity(1), 0)

    def edit(w):
        assert w[entity, int] == 0
        assert (entity, int) in w
        w[entity, Position] = Position(10)
        assert w.get(entity, Position) == w.get_copy(entity, Position) == Position(10)
        assert world.get_copy(entity, Position) == Position(0)
        del w[entity, Velocity]
        del w[entity, Velocity]
        handle = w.entity(entity)
        handle[Name] = Name("a")
        del handle[int]
        assert (handle.id, handle[Name], Velocity in handle) == (entity, Name("a"), False)
        with pytest.raises(KeyError, match="has no Velocity"):
            w[entity, Velocity]

    run(world, edit)
    assert world._storage.get_component_types(entity) == {Position, Name}


def test_reads_and_writes_in_a_system_copy(world):
    first, second = world.spawn(Hold()), world.spawn(Hold())

    def meddle(w):
        w[first, Hold].fish.append("read")
        next(iter(w(Hold)))[1].fish.append("queried")
        hold = Hold(["cod"])
        w[second, Hold] = hold
        w.spawn(hold)
        hold.fish.append("written")
        w[second, Hold].fish.append("read back")

    run(world, meddle)
    assert values(world, Hold) == [Hold(), Hold(["cod"]), Hold(["cod"])]


def test_a_system_can_share_a_component(world):
    entity, hold = world.spawn(), Hold()

    def share(w):
        w[entity, Hold] = Shared(hold)
        w.spawn(Shared(hold))
        assert w[entity, Hold] == hold

    run(world, share)
    hold.fish.append("cod")
    assert values(world, Hold) == [hold, hold]


def test_singletons_in_a_system(world):
    world.set_singleton(Position(1))

    def shift(w):
        w.update_singleton(Position(w.singleton(Position).x + 1))
        w.update_singleton(Name("sea"))
        assert w[SystemEntity.WORLD, Position] == Position(2)
        assert list(w(Position)) == list(w(Name)) == list(w) == []
        with pytest.raises(ValueError, match="reserved"):
            w.destroy(SystemEntity.WORLD)

    run(world, shift)
    assert world.singleton_copy(Position) == Position(2)


def test_bad_writes_fail_at_the_call(world):
    entity, dead = world.spawn(), world.spawn()
    world.destroy(dead)

    def blunder(w):
        w[entity, Position] = Position()
        with pytest.raises(TypeError, match="as the Position"):
            w[entity, Position] = Velocity()
        with pytest.raises(KeyError, match="does not exist"):
            w[dead, Position] = Position()
        with pytest.raises(TypeError, match=r"w\[entity, Position\]"):
            w[entity] = Position()
        w.destroy(entity)
        with pytest.raises(KeyError, match="does not exist"):
            w.insert(entity, Position())

    run(world, blunder)
    assert list(world.query_copies()) == []


def test_every_read_method_agrees_on_the_systems_own_changes(world):
    completed = world.spawn(Position(0))
    stripped, destroyed, plain = (world.spawn(Position(x), Velocity()) for x in (1, 2, 3))

    def reshape(w):
        rows = w(Position, Velocity)
        assert len(rows) == 3
        w.insert(completed, Velocity(9))
        w.remove(stripped, Velocity)
        w.destroy(destroyed)
        w.spawn(Position(), Velocity())
        expected = [(completed, Position(0), Velocity(9)), (plain, Position(3), Velocity())]
        assert list(rows) == list(rows) == list(w.query(Position, Velocity)) == expected
        assert (len(rows), list(rows.entities())) == (2, [completed, plain])
        assert list(w(Query(Position).excluding(Velocity)).entities()) == [stripped]
        assert list(w) == list(w.entities()) == [completed, stripped, plain]
        assert not any([w.has(destroyed), destroyed in w, w.has(destroyed, Position)])

    assert len(run(world, reshape)) == 1


def test_a_loop_sees_what_it_did_to_later_rows(world):
    _, b, c = (world.spawn(Position(x)) for x in range(3))
    seen = []

    def collide(w):
        for _, position in w(Position):
            seen.append(position.x)
            w.destroy(b)
            w[c, Position] = Position(20)

    run(world, collide)
    assert seen == [0, 20]


def test_a_provisional_id_works_within_its_run_only(world):
    ada, kept = world.spawn(Credits(4), Name("Ada")), []

    def breed(w):
        child = w.spawn(Credits(1), Position())
        assert child.index < 0
        w[child, Credits] = Credits(6)
        del w[child, Position]
        assert w[child, Credits] == Credits(6)
        w.destroy(w.spawn(Name("never")))
        left, right = w.split_entity(w.merge_entities(child, ada))
        w[right, Name] = Name("Bo")
        w[left, Velocity] = Velocity()
        del w[left, Velocity]
        kept.append(child)

    def later(w):
        w.spawn()
        assert not w.has(kept[0])
        w[kept[0], Name] = Name("late")

    left, right = run(world, breed)
    assert list(world.query_copies()) == [(left,), (right,)]
    assert values(world, Credits) == [Credits(5)] * 2
    assert values(world, Name) == [Name("Ada"), Name("Bo")]
    assert values(world, Position) == values(world, Velocity) == []
    with pytest.raises(KeyError, match="provisional"):
        run(world, later)
    with pytest.raises(KeyError, match="provisional"):
        world.set(kept[0], Name("late"))


def test_merge_and_split_in_a_system_refuse_as_the_world_does(world):
    a, b = world.spawn(), world.spawn()

    def blunder(w):
        with pytest.raises(ValueError, match="with itself"):
            w.merge_entities(a, a)
        w.destroy(b)
        for call in (lambda: w.merge_entities(a, b), lambda: w.split_entity(b)):
            with pytest.raises(ValueError, match="does not exist"):
                call()

    assert run(world, blunder) == []


def test_nothing_from_a_run_works_after_it(world):
    entity, _ = world.spawn(Name("a")), world.spawn(Name("b"))
    late = []

    def hoard(w):
        w[entity, Name] = Name("c")
        rows, handle, loop = w(Name), w.entity(entity), iter(w(Name))
        next(loop)
        late.extend([w.spawn, w.entities, rows.entities, loop.__next__, rows.__len__])
        late.extend([lambda: handle[Name], lambda: w.update(entity, Name("d"))])

    run(world, hoard)
    for call in late:
        with pytest.raises(RuntimeError, match="'hoard' is over"):
            call()


def test_writes_fold_without_the_stored_value(world):
    entity = world.spawn(Credits(100), Name("a"))

    def earn(w):
        w[entity, Credits] = Credits(w[entity, Credits].amount + 1)

    run(world, earn, earn, *(lambda w, text=text: w.update(entity, Name(text)) for text in "bc"))
    assert (values(world, Credits), values(world, Name)) == ([Credits(202)], [Name("c")])


def test_writes_fold_within_one_system_and_removal_restarts_the_fold(world):
    folded, restarted = world.spawn(Credits(100)), world.spawn(Credits(100))

    def earn(w):
        for entity in (folded, restarted):
            w.update(entity, Credits(1))
            w.insert(entity, Credits(2))
        assert w[folded, Credits] == Credits(2)
        del w[restarted, Credits]
        w[restarted, Credits] = Credits(7)

    run(world, earn)
    assert values(world, Credits) == [Credits(3), Credits(7)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_group_applies_updates_then_inserts_then_removes_and_destroys(world, order):
    inserted, stripped, doomed = (world.spawn(Name("old")) for _ in range(3))

    def write(w):
        for entity in (inserted, stripped, doomed):
            w[entity, Name] = Name("updated")

    def reshape(w):
        w.destroy(doomed)
        w.spawn()
        w.remove(stripped, Name)
        w.insert(inserted, Name("inserted"))

    (spawned,) = run(world, *[write, reshape][::order])
    assert list(world.query_copies(Name)) == [(inserted, Name("inserted"))]
    assert not world.has(doomed)
    assert spawned.index != doomed.index


def test_a_failing_combine_commits_nothing(world):
    entity = world.spawn(Name("a"))
    before = world.snapshot()

    def write(w):
        w[entity, Name] = Name("b")
        w.spawn()
        w[entity, Brittle] = Brittle()

    with pytest.raises(ArithmeticError):
        run(world, write, write)
    assert world.snapshot() == before


def test_a_write_to_an_entity_that_died_meanwhile_commits_nothing(world):
    alive, dead, result = world.spawn(Name("a")), world.spawn(), SystemResult()
    result.record_update(alive, Name("b"))
    result.record_update(dead, Position())
    world.destroy(dead)
    with pytest.raises(KeyError, match="does not exist"):
        world.apply_result(result)
    assert values(world, Name) == [Name("a")]


def test_a_storage_that_fails_midway_is_put_back():
    class Full(DictStorage):
        def set_component(self, entity, component):
            if isinstance(component, Hold):
                raise OSError("full")
            super().set_component(entity, component)

    def write(w):
        w.update(entity, Name("b"))
        w.update(entity, Velocity())
        w.remove(entity, Position)
        w.spawn(Hold())

    world = World(storage=Full())
    entity = world.spawn(Name("a"), Position())
    with pytest.raises(OSError, match="full"):
        run(world, write)
    assert list(world.query_copies()) == [(entity,)]
    assert world._storage.rows[entity] == {Name: Name("a"), Position: Position()}
