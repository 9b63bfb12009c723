"""Known results, reached through the public API. Expected values come from the equations."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import worldkit as wk
from worldkit import engines, strategies

ALBACORE = Path(__file__).parents[1] / "notebooks" / "albacore.csv"


def commons(engine, *groups, seed=0, **settings):
    """A world of one arena, with a (strategy, n) or (strategy, n, label) for each group."""
    world = wk.World(seed=seed, record="players")
    arena = world.add_arena(wk.Arena("commons", engine, **settings))
    for strategy, n, *label in groups:
        arena.add_players(strategy, n=n, label=label[0] if label else None)
    return world


def last(world, rounds):
    return world.run_rounds(rounds).isel(round=-1)


class TestAlbacore:
    """Polacheck, Hilborn and Punt's (1993) series for the South Atlantic, 1967 to 1989."""

    @pytest.fixture
    def series(self):
        return pd.read_csv(ALBACORE)

    @staticmethod
    def stock(catches, capacity, growth):
        engine = engines.schaefer(capacity=capacity, growth=growth)
        world = commons(engine, (strategies.replay(catches), 1))
        return world.run_rounds(len(catches)).total_stock.values

    def test_replayed_catches_draw_the_stock_down(self, series):
        stock = self.stock(series.catch, 243.4, 0.3197)
        assert stock[[0, 1, 10, 23]] == pytest.approx([243.4, 227.5, 141.976, 66.367], abs=5e-4)

    def test_a_fit_finds_the_parameters_and_the_sustainable_yield(self, series):
        def misfit(logs):
            opening = self.stock(series.catch, *np.exp(logs))[:-1]
            return np.var(np.log(series.cpue / np.maximum(opening, 1e-6)))

        fit = optimize.minimize(misfit, np.log([400, 0.5]), method="Nelder-Mead")
        capacity, growth = np.exp(fit.x)
        assert (capacity, growth) == pytest.approx((243.4, 0.3197), rel=0.01)
        assert capacity * growth / 4 == pytest.approx(19.45, abs=0.01)


class TestReserve:
    @staticmethod
    def settled(growth, rate):
        world = commons(engines.logistic(capacity=100, growth=growth))
        world.add_arena(wk.Arena("neighbour"))
        world.add_link("commons", "neighbour", rate=rate)
        end = last(world, 2000)
        return end.arena_stock.sel(arena="commons").item(), end.link_outflow.item()

    def test_the_worked_case(self):
        assert self.settled(0.4, 0.05) == pytest.approx((86.842, 4.571), abs=5e-4)

    @pytest.mark.parametrize(("r", "m"), [(0.4, 0.01), (0.4, 0.28), (0.1, 0.05), (0.9, 0.3)])
    def test_it_settles_where_regrowth_meets_outflow(self, r, m):
        assert self.settled(r, m)[0] == pytest.approx(100 * (1 - m / ((1 - m) * r)))

    @pytest.mark.parametrize("r", [0.1, 0.4, 0.9])
    def test_it_dies_past_the_critical_rate_and_only_then(self, r):
        critical = r / (1 + r)
        assert self.settled(r, critical + 0.01)[0] < 1e-6
        assert self.settled(r, critical - 0.01)[0] > 1
        # At the rate itself it dwindles as 1 / t.
        assert self.settled(r, critical)[0] == pytest.approx(100 / (critical * 2000), rel=0.02)


class TestGordonSchaefer:
    ENGINE = engines.gordon_schaefer(capacity=100, growth=0.4, catchability=0.01, price=1, cost=0.2)

    @staticmethod
    def nash_effort(n):
        return (0.4 / 0.01) * (1 - 0.2 / (0.01 * 100)) / (n + 1)

    @pytest.mark.parametrize(("n", "rent"), [(1, 6.4), (2, 5.689), (5, 3.556), (20, 1.161)])
    def test_rent_falls_with_the_number_of_fleets(self, n, rent):
        world = commons(self.ENGINE, (strategies.constant(self.nash_effort(n)), n))
        steady = last(world, 400).arena_payoff.item()
        assert steady == pytest.approx(rent, abs=5e-4)
        assert steady == pytest.approx(6.4 * 4 * n / (n + 1) ** 2)

    @pytest.mark.parametrize("n", [1, 2, 5])
    def test_no_fleet_gains_by_leaving_the_nash_effort(self, n):
        def steady_payoff(effort):
            others = strategies.constant(self.nash_effort(n)), n - 1
            world = commons(self.ENGINE, (strategies.constant(effort), 1), others)
            return last(world, 400).player_payoff[0].item()

        less, nash, more = (steady_payoff(k * self.nash_effort(n)) for k in (0.99, 1, 1.01))
        assert nash > max(less, more)


class TestGovSim:
    """The fishery of Piatti et al. (2024), "Cooperate or Collapse"."""

    @staticmethod
    def run(*groups, **settings):
        engine = engines.geometric(capacity=100, factor=2)
        return commons(engine, *groups, collapse_below=10, max_turns=12, **settings).run_rounds(12)

    @pytest.mark.parametrize("scheduler", ["simultaneous", "sequential", "random"])
    @pytest.mark.parametrize(
        ("ask", "rounds", "gain"),
        [(10, 12, 120), (11, 4, 39), (12, 3, 32), (15, 2, 25), (20, 1, 20)],
    )
    def test_survival_and_gain_whoever_is_served_first(self, ask, rounds, gain, scheduler):
        score = wk.scorecard(self.run((strategies.constant(ask), 5), scheduler=scheduler))
        assert score.survival_rounds.item() == rounds
        assert score.survived.item() == (ask == 10)
        assert score.gain.item() == pytest.approx(gain)

    @pytest.mark.parametrize(("left", "survives"), [(5, True), (4.9, False)])
    def test_it_collapses_when_fewer_than_five_are_left(self, left, survives):
        ds = self.run((strategies.escapement(left / 100), 1))
        assert wk.scorecard(ds).survived.item() == survives

    def test_equality_is_the_papers_formula(self):
        ds = self.run(*((strategies.constant(ask), 1) for ask in (2, 5, 10, 13, 20)))
        gains = ds.player_wealth.isel(round=-1).values
        expected = 1 - np.abs(gains[:, None] - gains).sum() / (2 * 5 * gains.sum())
        assert expected == pytest.approx(0.648)
        assert wk.scorecard(ds).equality.item() == pytest.approx(expected)


class TestInvestmentGame:
    """The eight-player game of Ostrom, Walker and Gardner (1992)."""

    @staticmethod
    def tokens(world, rounds):
        return world.run_rounds(rounds).player_action.sum("player").values

    @pytest.mark.parametrize(("total", "net", "each"), [(36, 324, 90.5), (64, 128, 66)])
    def test_the_optimum_and_the_equilibrium(self, total, net, each):
        end = last(commons(engines.investment(), (strategies.constant(total / 8), 8)), 1)
        assert end.player_payoff.values == pytest.approx([each] * 8)
        assert end.arena_payoff.item() - 8 * 50 == pytest.approx(net)

    @pytest.mark.parametrize("total", [0, 20, 35, 37, 72, 80])
    def test_net_yield_is_a_parabola(self, total):
        end = last(commons(engines.investment(), (strategies.constant(total / 8), 8)), 1)
        assert end.arena_payoff.item() - 8 * 50 == pytest.approx(total * (18 - total / 4))

    @pytest.mark.parametrize("others", [54, 56, 63, 70])
    def test_the_best_reply_is_best(self, others):
        def second_turn(strategy):
            rest = strategies.constant(others / 7), 7
            return last(commons(engines.investment(), (strategy, 1), rest), 2).isel(player=0)

        best, reply = (72 - others) / 2, second_turn(strategies.best_reply(inertia=0))
        assert reply.player_action.item() == pytest.approx(best)
        for miss in (-0.1, 0.1):
            assert second_turn(strategies.constant(best + miss)).player_payoff < reply.player_payoff

    @pytest.mark.parametrize("inertia", [0, 0.3, 5 / 9 - 0.01])
    def test_hasty_best_replies_oscillate(self, inertia):
        world = commons(engines.investment(), (strategies.best_reply(inertia=inertia), 8))
        before, after = sorted(self.tokens(world, 500)[-2:])
        assert before < 63 < 65 < after

    @pytest.mark.parametrize("inertia", [5 / 9 + 0.01, 0.8])
    def test_patient_best_replies_reach_the_equilibrium(self, inertia):
        world = commons(engines.investment(), (strategies.best_reply(inertia=inertia), 8))
        assert self.tokens(world, 500)[-2:] == pytest.approx([64, 64])

    @pytest.mark.parametrize(("fine", "total", "net"), [(40, 36, 324), (1, 64, 128)])
    def test_a_large_enough_fine_holds_opportunists_at_the_optimum(self, fine, total, net):
        world = commons(engines.investment(), (strategies.opportunist(8, unit_gain=7), 8))
        world.arenas["commons"].add_pact(4.5, fine=fine)
        end = last(world, 10)
        assert end.player_action.sum().item() == total
        assert (end.arena_payoff + end.arena_fines).item() - 8 * 50 == pytest.approx(net)


class TestOstracism:
    """The model of Tavoni, Schlüter and Levin (2012), "The survival of the conformist"."""

    NORM = 0.483 / 50

    def village(self, cooperators, mu, inflow=50, **settings):
        return commons(
            engines.ostracism(self.NORM, inflow=inflow),
            (strategies.constant(self.NORM), cooperators, "cooperators"),
            (strategies.constant(mu * self.NORM), 50 - cooperators, "defectors"),
            **settings,
        )

    def advantage(self, cooperators, mu, inflow=50):
        """What a cooperator earns over a defector, once the stock has settled."""
        payoff = last(self.village(cooperators, mu, inflow), 40).player_payoff.values
        return payoff[0] - payoff[-1]

    @pytest.mark.parametrize(("effort", "stock"), [(0.4827, 84.9), (1.826, 26.9)])
    def test_the_stock_settles_at_its_steady_state(self, effort, stock):
        end = last(self.village(0, effort / 0.483), 40)
        assert end.total_stock.item() == pytest.approx(stock, abs=0.05)
        assert end.total_harvest.item() == pytest.approx(effort * end.total_stock.item())

    def test_the_norm_is_the_efficient_effort(self):
        def loss(effort):
            engine = engines.ostracism(norm=10)
            return -last(commons(engine, (strategies.constant(effort), 1)), 40).arena_payoff.item()

        best = optimize.minimize_scalar(loss, bounds=(0.1, 2)).x
        assert best == pytest.approx(0.4827, abs=1e-4)

    def test_selfish_effort_is_the_best_reply_to_itself(self):
        def loss(effort):
            groups = (strategies.constant(effort), 1), (strategies.constant(1.826 / 50), 49)
            return -last(commons(engines.ostracism(norm=10), *groups), 40).player_payoff[0].item()

        best = optimize.minimize_scalar(loss, bounds=(0.001, 0.2)).x
        assert best == pytest.approx(1.826 / 50, rel=0.02)

    def test_payoffs_follow_the_equations(self):
        effort = (35 + 15 * 2.5) * self.NORM
        stock = 400 * (math.sqrt(effort**2 + 0.25) - effort)
        margin = 10 * effort**0.6 * stock**0.2 / effort - 15
        cooperator, defector = margin * self.NORM, margin * self.NORM * 2.5
        shunning = 0.34 * math.exp(-150 * math.exp(-10 * 0.7))
        defector -= shunning * (defector - cooperator) / defector
        payoff = last(self.village(35, 2.5), 60).player_payoff.values
        assert payoff[[0, -1]] == pytest.approx([cooperator, defector])

    @pytest.mark.parametrize(
        ("mu", "tipping", "mixed"), [(2.2, 0.606, 0.908), (2.5, 0.617, 0.818), (3.0, 0.628, 0.729)]
    )
    def test_cooperation_pays_only_between_the_tipping_point_and_the_mix(self, mu, tipping, mixed):
        paying = [n for n in range(1, 50) if self.advantage(n, mu) > 0]
        assert paying == [n for n in range(1, 50) if tipping < n / 50 < mixed]

    @pytest.mark.parametrize(("mu", "stable"), [(1.5, True), (1.99, True), (2.0, False)])
    def test_a_lone_defector_loses_only_if_they_take_under_twice_the_norm(self, mu, stable):
        # The threshold of 1.995 is for a defector too small to move the stock.
        n = 5000
        engine = engines.ostracism(0.483 / n, sanction=0.34 * 50 / n)
        groups = (strategies.constant(0.483 / n), n - 1), (strategies.constant(mu * 0.483 / n), 1)
        payoff = last(commons(engine, *groups), 40).player_payoff.values
        assert (payoff[0] > payoff[-1]) == stable

    def test_abundance_leaves_no_mix_at_which_cooperation_pays(self):
        assert max(self.advantage(n, 3.0, inflow=55) for n in range(1, 50)) < 0

    @pytest.mark.parametrize(
        ("start", "mu", "inflow", "share"),
        [(45, 2.5, 50, 0.818), (25, 2.5, 50, 0), (45, 1.5, 50, 1), (45, 3.0, 55, 0)],
    )
    def test_imitation_carries_villages_to_the_stable_share(self, start, mu, inflow, share):
        world = self.village(start, mu, inflow, imitation=0.1, selection=1000, stock=85)
        ends = [last(world.fork(seed=seed), 400).label_followers[0].item() for seed in range(15)]
        assert np.median(ends) / 50 == pytest.approx(share, abs=0.03)
