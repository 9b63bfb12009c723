"""The built-in engines. They are written as your own would be, with `@wk.engine`.

They loop over players, because array expressions allocate and take longer to compile.
"""

import math

from worldkit.definitions.functions import Definition, engine
from worldkit.definitions.parameters import Amount, Positive
from worldkit.kernel.columns import Floats
from worldkit.kernel.random import Rng
from worldkit.kernel.serving import serve
from worldkit.kernel.views import EngineView


@engine
def logistic(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    capacity: Positive = 100,
    growth: Amount = 0.4,
    noise: Amount = 0,
    price: Amount = 1,
) -> float:
    """What the harvest leaves regrows logistically, times a lognormal shock with mean 1."""
    left = arena.stock - serve(arena, actions, harvest, rng)
    for i in range(len(payoff)):
        payoff[i] = price * harvest[i]
    shock = math.exp(noise * rng.normal() - noise * noise / 2) if noise else 1.0
    return left + growth * left * (1 - left / capacity) * shock


@engine
def schaefer(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    capacity: Positive,
    growth: Amount,
    price: Amount = 1,
) -> float:
    """The surplus-production model of fisheries: growth depends on the opening stock."""
    left = arena.stock - serve(arena, actions, harvest, rng)
    for i in range(len(payoff)):
        payoff[i] = price * harvest[i]
    return left + growth * arena.stock * (1 - arena.stock / capacity)


@engine
def gordon_schaefer(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    capacity: Positive,
    growth: Amount,
    catchability: Amount,
    price: Amount,
    cost: Amount,
) -> float:
    """`schaefer` where the action is effort, which costs, and catches in step with the stock."""
    for i in range(len(actions)):
        harvest[i] = catchability * actions[i] * arena.stock
    left = arena.stock - serve(arena, harvest, harvest, rng)
    for i in range(len(payoff)):
        payoff[i] = price * harvest[i] - cost * actions[i]
    return left + growth * arena.stock * (1 - arena.stock / capacity)


@engine
def geometric(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    capacity: Positive = 100,
    factor: Amount = 2,
) -> float:
    """What the harvest leaves is multiplied by `factor`, up to the capacity."""
    left = arena.stock - serve(arena, actions, harvest, rng)
    for i in range(len(payoff)):
        payoff[i] = harvest[i]
    return factor * left


@engine
def investment(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    endowment: Amount = 10,
    a: Amount = 23,
    b: Amount = 0.25,
    wage: Amount = 5,
) -> float:
    """Tokens earn `wage` outside, or `a` less `b` times everybody's tokens in the commons."""
    total = 0.0
    for i in range(len(actions)):
        total += min(actions[i], endowment)
    for i in range(len(actions)):
        tokens = min(actions[i], endowment)
        payoff[i] = wage * (endowment - tokens) + tokens * (a - b * total)
    return 0.0


@engine
def public_goods(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    endowment: Amount = 20,
    multiplier: Amount = 1.6,
) -> float:
    """The action is the tokens kept. The rest are pooled, multiplied and shared equally."""
    pooled = 0.0
    for i in range(len(actions)):
        pooled += endowment - min(actions[i], endowment)
    for i in range(len(actions)):
        payoff[i] = min(actions[i], endowment) + multiplier * pooled / len(actions)
    return 0.0


@engine
def ostracism(
    arena: EngineView,
    actions: Floats,
    harvest: Floats,
    payoff: Floats,
    rng: Rng,
    norm: Amount,
    capacity: Positive = 200,
    inflow: Amount = 50,
    loss: Amount = 50,
    productivity: Amount = 10,
    wage: Amount = 15,
    sanction: Amount = 0.34,
) -> float:
    """The water commons of Tavoni, Schlüter and Levin (2012).

    The action is effort. Those above `norm` are shunned, once enough of the others keep to it.
    """
    n, effort, cooperators = len(actions), 0.0, 0
    for i in range(n):
        effort += actions[i]
        cooperators += actions[i] <= norm
    # One whole step from a full stock would overshoot to 0.
    stock, taken = arena.stock, 0.0
    for _ in range(10):
        renewed = max(stock + (inflow - loss * (stock / capacity) * (stock / capacity)) / 10, 0.0)
        drawn = min(effort * stock / 10, renewed)
        stock, taken = min(renewed - drawn, capacity), taken + drawn
    if effort:
        margin = productivity * math.pow(effort, 0.6) * math.pow(stock, 0.2) / effort - wage
        shunning = sanction * math.exp(-150 * math.exp(-10 * cooperators / n))
        for i in range(n):
            harvest[i], payoff[i] = taken * actions[i] / effort, actions[i] * margin
            if actions[i] > norm:
                # A defector's relative gain, (π_d − π_c) / π_d, in which the margin cancels.
                payoff[i] -= shunning * (1 - norm / actions[i])
    return stock


__all__ = sorted(name for name, each in globals().items() if isinstance(each, Definition))
