from copy import deepcopy

import numpy as np
import pytest

from tests.ecs.parts import Anchored, Catch, Name, Net, run, values
from worldkit.ecs import AccessViolationError, Query, SystemMode, World, system


@pytest.fixture
def boats(world):
    """Three nets of sizes 1, 2 and 3. The last two have a catch."""
    return [world.spawn(Net(1)), world.spawn(Net(2), Catch(20)), world.spawn(Net(3), Catch(30))]


def sizes(world):
    return [net.size for net in values(world, Net)]


def test_views_are_aligned_on_the_entities_with_every_type(world, boats):
    world.spawn(Catch(40))

    @system(reads=(Catch,), writes=(Net,))
    def wear(w):
        net, catch = w.columns(Net, Catch)
        assert (len(net), net.entities(), catch.entities()) == (2, boats[1:], boats[1:])
        assert [net.size.dtype, net.holes.dtype, net.wet.dtype] == [float, np.int64, bool]
        net.size += catch.tonnes
        net.holes[1] = 5
        net.wet = True

    world.register_system(wear)
    world.tick()
    assert values(world, Net) == [Net(1), Net(22, 0, True), Net(33, 5, True)]
    assert [type(x) for x in vars(values(world, Net)[2]).values()] == [float, int, bool]


def test_columns_take_a_query_and_may_be_empty(world, boats):
    world.set(boats[0], Anchored())
    run(world, lambda w: w.columns(Query(Net).excluding(Anchored))[0].size.fill(0))
    run(world, lambda w: setattr(w.columns(Query(Catch).excluding(Net))[0], "tonnes", 1))
    assert sizes(world) == [1, 0, 0]
    with pytest.raises(TypeError, match="columnar=True"):
        run(world, lambda w: w.columns(Name))


@pytest.mark.parametrize("declaration", [{"reads": (Net,)}, {"mode": SystemMode.PURE}])
def test_columns_that_may_not_be_written_are_read_only(world, boats, declaration):
    def meddle(w):
        (net,) = w.columns(Net)
        with pytest.raises(AccessViolationError, match="declared as read-only"):
            net.size = 0
        with pytest.raises(ValueError, match="read-only"):
            net.size[0] = 0

    run(world, meddle, **declaration)
    assert sizes(world) == [1, 2, 3]


def test_changes_in_place_write_only_their_rows_and_assignment_writes_all(world, boats):
    world.set(boats[2], Net(np.nan))

    def edit(row, size):
        return lambda w: w.columns(Net)[0].size.__setitem__(row, size)

    run(world, edit(2, 30), edit(0, 10), lambda w: w.update(boats[1], Net(20)))
    assert sizes(world) == [10, 20, 30]
    run(world, edit(0, 99), lambda w: setattr(w.columns(Net)[0], "holes", 0))
    assert sizes(world) == [10, 20, 30]


def test_column_writes_fold_like_any_other(world, boats):
    def land(w):
        (catch,) = w.columns(Catch)
        catch.tonnes += 1
        w.columns(Catch, Net)[0].tonnes += 1

    run(world, land)
    assert values(world, Catch) == [Catch(22), Catch(32)]
    run(world, land, land, lambda w: w.update(boats[1], Catch(0.5)))
    assert values(world, Catch) == [Catch(48.5), Catch(68)]


def test_columns_and_single_entities_show_each_others_changes(world, boats):
    bare = world.spawn()

    def mix(w):
        w[boats[0], Net] = Net(10)
        w.insert(bare, Net(40))
        (every,) = w.columns(Net)
        every.size += 1
        assert w[boats[0], Net].size == 11
        some, _ = w.columns(Net, Catch)
        some.size[0] = 20
        w[boats[2], Net] = Net(30)
        assert every.size.tolist() == [net.size for _, net in w(Net)] == [11, 20, 30, 41]
        every.size[2] += 1
        assert some.size.tolist() == [20, 31]
        del w[boats[0], Net]

    run(world, mix)
    assert sizes(world) == [20, 31, 41]


def test_fields_swap_like_ordinary_attributes(world, boats):
    def swap(w):
        (net,) = w.columns(Net)
        net.size, net.holes = net.holes, net.size

    run(world, swap)
    assert values(world, Net) == [Net(0, 1), Net(0, 2), Net(0, 3)]


def test_arrays_kept_past_the_run_are_cut_off_from_the_world(world, boats):
    kept = {}

    def hoard(w):
        net, catch = w.columns(Net, Catch)
        net.size = kept["given"] = np.array([5.0, 6.0])
        kept.update(view=net, part=net.size[:], tonnes=catch.tonnes)

    run(world, hoard, reads=(Catch,), writes=(Net,))
    kept["given"][:] = kept["part"][:] = 0
    world.set(boats[1], Catch(0))
    run(world, lambda w: w.columns(Catch)[0].tonnes.fill(1))
    assert (sizes(world), kept["tonnes"].tolist()) == ([1, 5, 6], [20, 30])
    with pytest.raises(RuntimeError, match="only for the run"):
        kept["view"].size = 1


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        ("size", "3", TypeError),
        ("size", None, TypeError),
        ("holes", 1.5, ValueError),
        ("holes", float("nan"), ValueError),
        ("holes", 2**63, ValueError),
        ("wet", 2, ValueError),
    ],
)
def test_a_value_that_a_column_cannot_hold_is_refused(world, boats, field, value, error):
    net = Net(**{"size": 1, field: value})
    for write in (
        lambda: world.spawn(net),
        lambda: run(world, lambda w: w.update(boats[0], net)),
        lambda: run(world, lambda w: setattr(w.columns(Net)[0], field, value)),
    ):
        with pytest.raises(error, match=f"Net.{field} is a column of"):
            write()
    assert values(world, Net) == [Net(1), Net(2), Net(3)]


def test_a_wrong_length_or_field_is_named(world, boats):
    with pytest.raises(ValueError, match=r"3 rows.*\(2,\)"):
        run(world, lambda w: setattr(w.columns(Net)[0], "size", [1, 2]))
    with pytest.raises(AttributeError, match="It has size, holes, wet"):
        run(world, lambda w: setattr(w.columns(Net)[0], "sise", 1))


def test_a_large_pool_takes_single_and_bulk_changes_alike():
    world = World()
    boats = [world.spawn(Net(i)) for i in range(3000)]
    for i in (7, 2500):
        world.set(boats[i], Catch(i))
    world.destroy(boats[0])
    world.set(boats[7], Net(-7))
    assert [net.size for _, _, net in world.query_copies(Catch, Net)] == [-7, 2500]
    run(world, lambda w: w.columns(Net, Catch)[0].size.__imul__(2).sort())
    expected = [{7: -14, 2500: 5000}.get(i, i) for i in range(1, 3000)]
    assert world.to_frame(Net)["size"].tolist() == expected


def test_a_deep_copy_of_a_world_still_guards_its_columns():
    world = World()
    for size in range(3):
        world.spawn(Net(size))
    with pytest.raises(ValueError, match="read-only"):
        run(deepcopy(world), lambda w: w.columns(Net)[0].size.fill(0), reads=(Net,))
