"""Links that lose nothing, and links that carry state."""

import numpy as np
import pytest

import worldkit as wk
from tests.worlds import events, still, world_of
from worldkit import engines, landscapes, route_choices, strategies
from worldkit.errors import InvalidValueError

STILL = engines.logistic(growth=0)


class Predators(wk.ArenaState):
    pike: float = 0.0
    nests: int = 0


def stocks(world, rounds=1):
    return world.run_rounds(rounds).arena_stock[-1].values.tolist()


@pytest.mark.parametrize(("options", "total"), [({}, 160), ({"spill": False}, 200)])
def test_only_the_default_link_loses_what_does_not_fit(options, total):
    world = world_of("a", "b")
    world.add_link("a", "b", rate=0.2, **options)
    world.add_link("b", "a", rate=0.2, **options)
    assert sum(stocks(world)) == total


def test_what_does_not_fit_stays_in_its_sources():
    world = world_of("a", "b", still("c", 90))
    for source in "ab":
        world.add_link(source, "c", rate=0.5, spill=False)
    assert stocks(world) == [95, 95, 100]


@pytest.mark.parametrize(("ends", "flow"), [("ab", 6), ("ba", -6)])
def test_diffusion_evens_out_fullness_and_its_flow_has_a_sign(ends, flow):
    world = world_of(still("a", 80), still("b", 80, 400))
    world.add_link(*ends, rate=0.1, type="diffusion")
    ds = world.run_rounds(1)
    assert ds.arena_stock[1].values == pytest.approx([74, 86])
    assert ds.link_outflow[1].item() == ds.link_inflow[1].item() == pytest.approx(flow)
    assert stocks(world, 300) == pytest.approx([32, 128])


@pytest.mark.parametrize("seed", range(12))
def test_mass_is_conserved_by_any_mixture_of_links(seed):
    rng = np.random.default_rng(seed)
    capacity = rng.uniform(1, 500, 30)
    values = {"capacity": capacity, "stock": capacity * rng.choice([0, 0.3, 0.9, 1], 30)}
    world = landscapes.grid(5, 6, STILL, diffusion=0.25, wrap=seed % 2 == 0, values=values)
    for a, b in rng.choice(list(world.arenas), (seed % 3 * 30, 2)).tolist():
        if a != b and f"{a}->{b}" not in world.links:
            world.add_link(a, b, rate=rng.random(), spill=False)
    ds = world.run_rounds(200)
    assert ds.total_stock.values == pytest.approx(values["stock"].sum(), rel=1e-13)
    assert ((ds.arena_stock >= 0) & (ds.arena_stock <= capacity)).all()
    change = (ds.arena_inflow - ds.arena_outflow)[1:]
    np.testing.assert_allclose(ds.arena_stock.diff("round"), change, atol=1e-10)


def test_a_wave_on_a_torus_fades_as_theory_says():
    y, x = np.mgrid[:12, :20]
    wave = np.cos(2 * np.pi * (y / 12 + 2 * x / 20))
    world = landscapes.grid(
        12, 20, STILL, diffusion=0.1, wrap=True, values={"stock": 50 + 30 * wave}
    )
    fading = 1 - 0.1 * (4 - 2 * np.cos(2 * np.pi / 12) - 2 * np.cos(4 * np.pi / 20))
    expected = 50 + 30 * wave * fading ** np.arange(41)[:, None, None]
    np.testing.assert_allclose(
        landscapes.to_grid(world.run_rounds(40).arena_stock), expected, 1e-12
    )


def test_fishers_gather_along_a_reserves_edge():
    world = landscapes.grid(15, 15, diffusion=0.15, mobility=0.2, when=route_choices.expected_catch)
    for arena in world.arenas.values():
        arena.add_players(strategies.share(0.4), 3)
        if all(5 <= each < 10 for each in arena.position):
            arena.update(limit=0)
    late = world.run_rounds(200).arena_players[150:].mean("round")
    ring = np.maximum(abs(late.arena_x - 7), abs(late.arena_y - 7))
    assert late[ring <= 2].sum() == 0
    assert late[ring == 3].mean() > 1.5 * late[ring >= 5].mean()


def test_diffusion_past_one_is_refused_however_it_comes():
    with pytest.raises(InvalidValueError, match=r"'1,1'.* 1\.2"):
        landscapes.grid(3, 3, diffusion=0.3)
    world = landscapes.grid(3, 3, diffusion=0.25)
    with pytest.raises(InvalidValueError, match="'1,1'"):
        world.add_link("0,0", "1,1", rate=0.01, type="diffusion")
    with pytest.raises(InvalidValueError, match="'1,1'"):
        world.links["1,1->1,2"].update(rate=0.3)
    world.schedule(wk.SetLinkRate("1,1->1,2", 0.3), at=1)
    world.run_rounds(2)
    assert len(world.links) == 12
    assert world.links["1,1->1,2"].rate == 0.25
    assert len(events(world, "refused", "round")) == 1


@pytest.mark.parametrize(
    ("type", "expected"), [("resource", [750, 450]), ("diffusion", [800, 400])]
)
def test_a_link_carries_state_in_place_of_stock(type, expected):
    world = world_of("a", still("b", 0))
    world.arenas["a"].set(Predators(pike=1000))
    world.arenas["b"].set(Predators(pike=200))
    assert world.add_link("a", "b", rate=0.25, type=type, carries="pike").id == "a->b:pike"
    (restored := wk.World()).restore(world.snapshot())
    for each in (world.fork(), restored, wk.scenarios.loads(wk.scenarios.dumps(world)), world):
        now = each.run_rounds(1).isel(round=-1)
        assert now.arena_pike.values.tolist() == expected
        assert now.arena_stock.values.tolist() == [100, 0]


def test_what_cannot_be_carried_is_named():
    world = world_of("a", "b")
    world.arenas["a"].set(Predators())
    with pytest.raises(InvalidValueError, match="mean 'pike'"):
        world.add_link("a", "b", rate=0.1, carries="pikes")
    with pytest.raises(InvalidValueError, match="one float"):
        world.add_link("a", "b", rate=0.1, carries="nests")
    with pytest.raises(InvalidValueError, match="cannot spill"):
        world.add_link("a", "b", rate=0.1, type="diffusion", spill=True)
    assert not world.links
