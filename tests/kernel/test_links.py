from itertools import permutations

import pytest

from tests.worlds import still, world_of


def after_links(stocks, *links):
    world = world_of(*(still(name, stock) for name, stock in stocks.items()))
    for ends, rate in links:
        world.add_link(*ends, rate=rate)
    return world.run_rounds(1).isel(round=1)


def test_what_the_target_has_no_room_for_is_spilled():
    ds = after_links({"a": 80, "b": 95}, ("ab", 0.1))
    assert ds.arena_stock.values.tolist() == [72, 100]
    assert [ds[f"link_{flow}"].item() for flow in ("outflow", "inflow", "spillage")] == [8, 5, 3]
    assert (ds.link_source.item(), ds.link_target.item()) == ("a", "b")


def test_all_links_read_the_stocks_from_before_any_flowed():
    ds = after_links({"a": 100, "b": 10, "c": 0}, ("ab", 0.5), ("bc", 0.5))
    assert ds.arena_stock.values.tolist() == [50, 55, 5]


def test_rates_above_one_in_all_ship_exactly_the_stock():
    ds = after_links({"a": 60, "b": 0, "c": 0}, ("ab", 1), ("ac", 0.5))
    assert ds.arena_stock.values == pytest.approx([0, 40, 20])


def test_inflows_that_would_overfill_are_scaled_together():
    ds = after_links({"a": 60, "b": 20, "c": 70}, ("ac", 0.5), ("bc", 1))
    assert ds.arena_stock.values == pytest.approx([30, 0, 100])
    assert ds.link_inflow.values == pytest.approx([18, 12])
    assert ds.link_spillage.values == pytest.approx([12, 8])


def test_the_order_of_links_changes_nothing():
    links = [("ab", 0.7), ("ac", 0.6), ("bc", 0.9), ("ca", 0.1)]
    results = [after_links({"a": 90, "b": 80, "c": 70}, *each) for each in permutations(links)]
    for ds in results:
        assert ds.arena_stock.values == pytest.approx(results[0].arena_stock.values)


def test_a_closed_arena_takes_no_part_at_either_end():
    world = world_of(still("a", 50), still("b", 50), still("c", 50))
    world.add_link("a", "b", rate=0.5)
    world.add_link("b", "c", rate=0.5)
    world.arenas["b"].close()
    assert world.run_rounds(1).arena_stock[1].values.tolist() == [50, 50, 50]
