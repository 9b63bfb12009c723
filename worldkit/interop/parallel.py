"""`parallel_env`, which picks the environment that fits a world."""

from collections.abc import Iterable

from worldkit.interop.environment import Build, CommonsEnv, Who
from worldkit.interop.staged_environment import StagedEnv


def parallel_env(
    build: Build,
    *,
    players: Iterable[Who] | Who | None = None,
    rounds: int = 100,
    max_action: float | None = None,
    stages: Iterable[str] | None = None,
) -> CommonsEnv:
    """A PettingZoo `ParallelEnv` in which you drive some players and the rest play as they did.

    A step is a round, and a player's reward is their change in wealth. Where arenas have stages or
    decide in order, a step is one decision, and `infos` says who is asked and in which stage.

    Parameters
    ----------
    build : function or World
        Called at each reset, with `seed=` if it takes one. A world is forked, and left as it is.
    players : list of players or their names, optional
        Those you drive, who are the environment's agents. By default, everybody.
    rounds : int
        The episode is truncated after this many.
    max_action : float, optional
        The top of the action space. By default, the largest endowment or capacity of any arena.
    stages : list of str, optional
        Those in which you drive them, besides the main one. By default, all.

    Examples
    --------
    >>> world = wk.World()
    >>> fishers = world.add_arena(wk.Arena("lake")).add_players(strategies.constant(3), n=4)
    >>> env = parallel_env(world, players=["lake-0"])
    >>> observations, infos = env.reset(seed=1)
    >>> observations, rewards, terminations, truncations, infos = env.step({"lake-0": 5.0})
    >>> rewards
    {'lake-0': 5.0}
    """
    env = CommonsEnv(build, players, rounds, max_action)
    arenas = env.world.arenas.values()
    if stages is None and not any(arena.stages or arena.in_order for arena in arenas):
        return env
    return StagedEnv(build, env.possible_agents, rounds, max_action, stages)
