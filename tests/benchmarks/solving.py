"""Solve the great fish war, beside the same method with its rounds in plain Python and in NumPy.

All three run worldkit's own search, check and curves, which are in NumPy and SciPy, and are held to
the same answer. They differ only in what plays a round and adds up its worth, so neither peer is a
whole solver, and the time that all three share pulls each ratio towards 1.

The peers know the game: they skip limits, pacts and the books, and take a logarithm only for a
payoff that counts.
"""

import math
import time
from unittest import mock

import numpy as np

import worldkit as wk
from tests.benchmarks.timing import in_turns, report, size
from tests.theory.games import commons, fish_war
from worldkit.theory.game import RoundGame

ALPHA = 0.5
DISCOUNT = 0.9
STOCKS = size(101, 5)


def worth_in_python(game, stocks, profiles, aim, draws):
    counted = [(seat, weight) for seat, weight in enumerate(aim.weights.tolist()) if weight]
    payoffs = []
    after = []
    for stock, candidates in zip(stocks.tolist(), profiles, strict=True):
        # Lists for all the stocks at once would keep the garbage collector busy half the time.
        for asks in candidates.tolist():
            asked = sum(asks)
            served = 1.0 if asked <= stock else stock / asked
            payoff = -math.inf
            if min(asks) * served > 0:
                payoff = 0.0
                for seat, weight in counted:
                    payoff += weight * math.log(asks[seat] * served)
            payoffs.append(payoff)
            after.append(max(stock - asked, 0.0) ** ALPHA)
    return (np.array(payoffs) + aim.future(np.array(after))).reshape(profiles.shape[:2])


def worth_in_numpy(game, stocks, profiles, aim, draws):
    counted = np.flatnonzero(aim.weights)
    asked = profiles @ np.ones(game.n)
    served = np.minimum(stocks[:, None] / asked, 1)
    payoffs = np.log(profiles[..., counted] * served[..., None]) @ aim.weights[counted]
    payoffs[~(profiles > 0).all(axis=-1)] = -math.inf
    after = np.maximum(stocks[:, None] - asked, 0) ** ALPHA
    return np.fmax(payoffs + aim.future(after), -math.inf)


def solving(players=5, stocks=STOCKS, worth=RoundGame.worth):
    world = commons(fish_war(alpha=ALPHA), players)
    share = (1 - ALPHA * DISCOUNT) / (players - (players - 1) * ALPHA * DISCOUNT)

    def once():
        began = time.process_time()
        with mock.patch.object(RoundGame, "worth", worth):
            solved = wk.solve(world, DISCOUNT, stocks=stocks, progress=False)
        seconds = time.process_time() - began
        shares = solved.action.sel(solution="equilibrium") / solved.stock
        np.testing.assert_allclose(shares, share, rtol=1e-3)
        return seconds

    return once


def main():
    solving()()
    peers = solving(), solving(worth=worth_in_python), solving(worth=worth_in_numpy)
    ours, python, numpy = in_turns(*peers, repeats=3)
    for name, theirs in (("plain Python", python), ("NumPy", numpy)):
        detail = f"{ours:.2f} s against {theirs:.2f} s"
        report(f"Fish war for 5: times as fast as {name}", theirs / ours, detail, at_least=10)
    few, many = in_turns(solving(5), solving(50), repeats=2)
    report("10 times the players: times the cost", many / few, f"{many:.2f} s", at_most=10)
    coarse, fine = in_turns(solving(), solving(stocks=10 * STOCKS), repeats=2)
    report("10 times the stocks: times the cost", fine / coarse, f"{fine:.2f} s")


if __name__ == "__main__":
    main()
