"""worldkit beside the same model vectorised by hand: `python -m tests.benchmarks.by_hand`.

A chain of fisheries with 5% links. Thirds of the players share, leave an escapement and draw at
random, and each looks up and down the river with a chance of 0.5%. The NumPy version keeps no
events, and its draws do not follow the player, so it could not pair a what-if's luck.
"""

import gc
import time
from functools import partial
from itertools import pairwise

import numpy as np

import worldkit as wk
from tests.benchmarks.timing import every_turn, report, size

ROUNDS = size(200, 3)
SEEDS = size(1000, 16)
ARENAS = size(1000, 3)
LOOKING = 0.005
KEPT = ["arena_stock", "arena_harvest", "arena_wealth", "arena_players"]


def river(arenas, players, growth: wk.Placeholder = 0.4):
    world = wk.World()
    engine = wk.engines.logistic(100.0 * players, growth, noise=0.1)
    kinds = wk.strategies.share(0.2), wk.strategies.escapement(0.5), wk.strategies.uniform(0, 10)
    for number in range(arenas):
        arena = world.add_arena(wk.Arena(f"reach{number}", engine, stock=80.0 * players))
        for place, kind in enumerate(kinds):
            arena.add_players(kind, len(range(place, players, 3)))
    for upper, lower in pairwise(list(world.arenas)):
        world.add_link(upper, lower, rate=0.05)
        world.add_route(upper, lower, probability=LOOKING)
        world.add_route(lower, upper, probability=LOOKING)
    return world


def in_numpy(arenas, players, runs, growth=0.4):
    """The variables of `KEPT`, by round and then by the arenas of all the runs."""
    growth = np.repeat(growth, arenas) if np.ndim(growth) else growth
    luck, lakes, full = np.random.default_rng(1), arenas * runs, 100.0 * players
    # Players lie kind by kind, so that each strategy has a slice.
    sizes = [len(range(place, players, 3)) for place in range(3)]
    lake_of = np.concatenate([np.arange(lakes).repeat(n) for n in sizes])
    sharers, stewards, gamblers = np.split(
        asked := np.empty(len(lake_of)), np.cumsum(sizes[:2]) * lakes
    )
    homes = np.split(lake_of, np.cumsum(sizes[:2]) * lakes)
    stock, heads, earned = np.full(lakes, 0.8 * full), np.full(lakes, players), np.zeros(len(asked))
    kept, chains = np.empty((4, ROUNDS, lakes)), stock.reshape(runs, arenas)
    for now in range(ROUNDS):
        each = 1 / heads.clip(1)
        sharers[:] = (0.2 * stock * each)[homes[0]]
        stewards[:] = ((stock - full / 2).clip(0) * each)[homes[1]]
        luck.random(out=gamblers)
        gamblers *= 10
        wanted = np.bincount(lake_of, asked, lakes)
        taken = np.minimum(wanted, stock)
        earned += asked * (taken / wanted.clip(1e-300))[lake_of]
        stock -= taken
        stock += growth * stock * (1 - stock / full) * luck.lognormal(-0.005, 0.1, lakes)
        stock.clip(max=full, out=stock)
        leaving = 0.05 * chains[:, :-1]
        arriving = np.minimum(leaving, full - chains[:, 1:])
        chains[:, :-1] -= leaving
        chains[:, 1:] += arriving
        looking = np.unique(luck.integers(len(asked), size=luck.binomial(len(asked), 2 * LOOKING)))
        old = lake_of[looking]
        place = old % arenas
        new = old - place + (place + 2 * luck.integers(2, size=len(old)) - 1).clip(0, arenas - 1)
        lake_of[looking] = np.where(
            stock[new] / (heads[new] + 1) > stock[old] / heads[old], new, old
        )
        heads = np.bincount(lake_of, minlength=lakes)
        kept[:, now] = stock, taken, np.bincount(lake_of, earned, lakes), heads
    return kept


def processor_time(work, prepare=lambda: None):
    def once():
        thing = prepare()
        # Or else the worlds of earlier turns pile up, and this one pays for fresh memory.
        gc.collect()
        began = time.process_time()
        work(thing)
        return time.process_time() - began

    return once


def swept(seeds=SEEDS, samples=None):
    options = {"variables": KEPT, "workers": 1, "progress": False}
    return wk.sweep(partial(river, 3, 8), samples, seeds=seeds, rounds=ROUNDS, **options)


def agreement():
    ours = swept().arena_stock[:, -1].values
    theirs = in_numpy(3, 8, SEEDS)[0, -1].reshape(-1, 3)
    gaps = (ours.mean(0) - theirs.mean(0)) / np.sqrt((ours.var(0) + theirs.var(0)) / SEEDS)
    report("largest gap in mean stock, in standard errors", abs(gaps).max(), "", at_most=3)


def compare(what, ours, peer, at_least=None):
    ours, theirs = np.median(every_turn(ours, processor_time(peer), repeats=9), axis=1)
    detail = f"{ours * 1e3:.0f} and {theirs * 1e3:.0f} ms"
    report(f"{what}: times NumPy's speed", theirs / ours, detail, at_least=at_least)


def large(variables):
    return processor_time(
        lambda world: world.run_rounds(ROUNDS, variables=variables, progress=False),
        lambda: river(ARENAS, 100),
    )


def main():
    agreement()
    compare(
        "3 x 8 players x 1,000 seeds",
        processor_time(lambda _: swept()),
        lambda _: in_numpy(3, 8, SEEDS),
        at_least=1.0,
    )
    samples = wk.sample({"growth": (0.3, 0.6)}, SEEDS)
    compare(
        "3 x 8 players x 1,000 samples",
        processor_time(lambda _: swept(1, samples)),
        lambda _: in_numpy(3, 8, SEEDS, samples.growth.to_numpy()),
        at_least=0.8,
    )
    compare("1,000 x 100 players", large(KEPT), lambda _: in_numpy(ARENAS, 100, 1), at_least=1.4)
    compare("the same with every variable", large(None), lambda _: in_numpy(ARENAS, 100, 1))


if __name__ == "__main__":
    main()
