"""Datasets in worldkit's schema with numbers chosen by the test, so that no world has to run."""

from itertools import pairwise

import numpy as np
import xarray as xr


def dataset(arenas=("upper", "middle", "lower"), rounds=40, links=None, **leading):
    """`leading` gives the dimensions of a sweep, such as ``rate=[0, 0.1], seed=range(5)``."""
    rng = np.random.default_rng(0)
    links = list(pairwise(arenas)) if links is None else links
    labels = ["greedy", "careful"] if arenas else []
    coords = {name: list(values) for name, values in leading.items()} | {
        "round": np.arange(rounds + 1),
        "arena": np.array(arenas, dtype=object),
        "label": np.array(labels, dtype=object),
        "link": np.array([f"{source}->{target}" for source, target in links], dtype=object),
    }

    def variable(dim, make, long_name):
        dims = [*leading, "round", dim]
        return dims, make([len(coords[each]) for each in dims]), {"long_name": long_name}

    def walk(shape):
        return np.abs(
            60 + rng.normal(-0.3, 2, shape).cumsum(axis=-2) + 5 * np.arange(shape[-1]) % 30
        )

    ds = xr.Dataset(
        {
            "arena_stock": variable("arena", walk, "Stock"),
            "arena_capacity": variable("arena", lambda shape: np.full(shape, 150.0), "Capacity"),
            "arena_harvest": variable("arena", lambda shape: walk(shape) / 10, "Harvest"),
            "arena_players": variable(
                "arena", lambda shape: walk(shape).astype(int) // 9, "Players"
            ),
            "arena_collapsed": variable("arena", lambda shape: np.zeros(shape, int), "Collapsed"),
            "arena_arrivals": variable("arena", lambda shape: rng.poisson(0.3, shape), "Arrivals"),
            "arena_departures": variable(
                "arena", lambda shape: rng.poisson(0.3, shape), "Departures"
            ),
            "link_outflow": variable("link", lambda shape: rng.uniform(0, 9, shape), "Outflow"),
            "label_wealth": variable("label", lambda shape: walk(shape).cumsum(axis=-2), "Wealth"),
            "label_players": variable("label", lambda shape: np.full(shape, 4), "Players"),
        },
        coords,
        {"name": "river", "seed": 7, "worldkit_format": 1},
    )
    ds["total_stock"] = ds.arena_stock.sum("arena").assign_attrs(long_name="Total stock")
    return ds.assign_coords(
        link_source=("link", np.array([source for source, _ in links], dtype=object)),
        link_target=("link", np.array([target for _, target in links], dtype=object)),
    )
