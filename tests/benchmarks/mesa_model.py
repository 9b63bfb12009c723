"""The model of `models.py`, written as Mesa's tutorials teach. Runs on Mesa 3.3 and 3.5."""

import math
from itertools import pairwise

import mesa

from tests.benchmarks import models


class Fishery:
    def __init__(self, capacity, growth):
        self.growth = growth
        self.capacity = self.stock = capacity
        self.players = 0
        self.asked = 0.0
        self.served = 1.0
        self.neighbours = []

    def play(self, random):
        taken = min(self.asked, self.stock)
        self.served = taken / self.asked if self.asked else 1.0
        self.asked = 0.0
        left = self.stock - taken
        luck = math.exp(models.NOISE * random.gauss(0, 1) - models.NOISE**2 / 2)
        grown = left + self.growth * left * (1 - left / self.capacity) * luck
        self.stock = min(max(grown, 0.0), self.capacity)


class Fisher(mesa.Agent):
    def __init__(self, model, fishery):
        super().__init__(model)
        self.fishery = fishery
        self.wealth = 0.0
        self.action = 0.0
        fishery.players += 1

    def decide(self):
        self.action = self.ask()
        self.fishery.asked += self.action

    def harvest(self):
        self.wealth += self.action * self.fishery.served

    def consider_moving(self):
        here = self.fishery
        better = [
            there
            for there in here.neighbours
            if self.random.random() < models.ROUTE_PROBABILITY
            and there.stock / (there.players + 1) > here.stock / here.players
        ]
        if better:
            self.model.moves.append((self, self.random.choice(better)))

    def move_to(self, fishery):
        self.fishery.players -= 1
        fishery.players += 1
        self.fishery = fishery


class Sharer(Fisher):
    def ask(self):
        return models.FRACTION * self.fishery.stock / self.fishery.players


class Steward(Fisher):
    def ask(self):
        fishery = self.fishery
        return max(fishery.stock - models.TARGET * fishery.capacity, 0.0) / fishery.players


class Regular(Fisher):
    def ask(self):
        return models.AMOUNT


class Chain(mesa.Model):
    def __init__(
        self,
        arenas=3,
        players=8,
        *,
        routes=False,
        seed=0,
        growth=models.GROWTH,
        rate=models.LINK_RATE,
    ):
        super().__init__(rng=seed)
        self.routes = routes
        self.rate = rate
        self.moves = []
        self.fisheries = [
            Fishery(models.CAPACITY_PER_PLAYER * players, growth) for _ in range(arenas)
        ]
        for fishery in self.fisheries:
            for kind, n in zip(
                (Sharer, Steward, Regular), models.group_sizes(players), strict=True
            ):
                kind.create_agents(self, n, fishery)
        for upper, lower in pairwise(self.fisheries):
            upper.neighbours.append(lower)
            lower.neighbours.append(upper)
        self.datacollector = mesa.DataCollector(
            model_reporters={
                "total_stock": lambda model: sum(each.stock for each in model.fisheries),
                "total_wealth": lambda model: model.agents.agg("wealth", sum),
                "arena_stock": lambda model: [each.stock for each in model.fisheries],
            }
        )
        self.datacollector.collect(self)

    def step(self):
        self.agents.do("decide")
        for fishery in self.fisheries:
            fishery.play(self.random)
        self.agents.do("harvest")
        self.flow()
        if self.routes:
            self.migrate()
        self.datacollector.collect(self)

    def flow(self):
        # Every flow is worked out from the same stocks, before any is applied.
        flows = []
        for upper, lower in pairwise(self.fisheries):
            outflow = self.rate * upper.stock
            flows.append((upper, lower, outflow, min(outflow, lower.capacity - lower.stock)))
        for upper, lower, outflow, inflow in flows:
            upper.stock -= outflow
            lower.stock += inflow

    def migrate(self):
        self.agents.do("consider_moving")
        for fisher, fishery in self.moves:
            fisher.move_to(fishery)
        self.moves.clear()


def run(model, rounds):
    """Step a `Chain` and give its record: a DataFrame with a row for each of rounds 0..n."""
    for _ in range(rounds):
        model.step()
    return model.datacollector.get_model_vars_dataframe()
