"""Seeded results as released. A change here changes every figure that users have published."""

import pytest

import worldkit as wk
from tests.worlds import busy_river


@pytest.mark.parametrize(
    ("build", "stock", "wealth", "events"),
    [
        (busy_river, 1099.131817, 2386.87724, 311),
        (wk.scenarios.river, 1167.504317, 14940.48053, 1),
        (wk.scenarios.exclusion, 168.7602265, 969.826544, 12),
    ],
)
def test_sixty_rounds_come_out_as_they_always_have(build, stock, wealth, events):
    world = build()
    end = world.run_rounds(60).isel(round=-1)
    assert (end.total_stock, end.total_wealth) == pytest.approx((stock, wealth), rel=1e-8)
    assert len(world.events()) == events


def test_a_name_gives_the_id_that_it_always_has():
    assert str(busy_river().players["upper-0"].id) == "882fb2d9-a7ee-456b-9bc6-baf6be374fcf"
