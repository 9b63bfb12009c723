"""Each example shows what its docstring promises."""

from worldkit.scenarios import exclusion, reserve, river, roving, treaty


def test_greed_thins_the_river():
    stocks = [river(greedy=n).run_rounds(100).total_stock[-1] for n in (0, 8)]
    assert stocks[0] > 1000 > 10 > stocks[1]


def test_the_lake_lives_only_with_its_reserve():
    alone, fed = (reserve(rate).run_rounds(100).arena_stock.sel(arena="lake") for rate in (0, 0.05))
    assert alone[-1] < 1 < 50 < fed[-1]


def test_the_poachers_end_up_in_the_pond():
    world = exclusion()
    world.run_rounds(100)
    assert [player.label for player in world.arenas["pond"].players.values()] == ["poachers"] * 3


def test_rovers_reach_every_reef():
    assert (roving().run_rounds(100).arena_arrivals.sum("round") > 0).all()


def test_the_treaty_carries_the_coasts_through_the_die_off():
    free, bound = (treaty(pause=pause).run_rounds(100).total_stock[-1] for pause in (0, 2))
    assert free < 1 < 500 < bound
