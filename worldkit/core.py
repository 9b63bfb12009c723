"""The public names for building, playing and reading a world.

`worldkit` is these and the tools that are built on them. The tools import this module as `wk`, so
they use what a user can use, and nothing imports in a circle.
"""

from worldkit import engines, governance, limits, route_choices, rules, strategies
from worldkit._support.placeholders import Placeholder
from worldkit._version import __version__
from worldkit.errors import (
    CompileError,
    FormatError,
    InvalidTypeError,
    InvalidValueError,
    LimitError,
    MigrationError,
    RoundError,
    SolveError,
    StaleHandleError,
    StateError,
    UnknownNameError,
    WorldkitError,
)
from worldkit.kernel.serving import serve
from worldkit.kernel.staged.orders import Orders
from worldkit.kernel.staged.views import Other, Players, Ties
from worldkit.mechanisms.actions import ActionSpace, Amount
from worldkit.mechanisms.catalogue import catalogue
from worldkit.mechanisms.configured import Engine, RouteChoice, Rule, Strategy
from worldkit.mechanisms.decorators import engine, route_choice, rule, strategy
from worldkit.mechanisms.description import Description
from worldkit.mechanisms.dims import Dims
from worldkit.mechanisms.functions import Definition
from worldkit.mechanisms.parameters import Parameter
from worldkit.mechanisms.perturbations import (
    CloseArena,
    Exclude,
    Migrate,
    PauseHarvest,
    Perturbation,
    ResumeHarvest,
    Retire,
    ScaleStock,
    SetLimit,
    SetLinkRate,
    SetPact,
    SetParameter,
    SetStock,
    Spawn,
    Transfer,
)
from worldkit.mechanisms.settings import settings_of
from worldkit.mechanisms.state import Action, ArenaState, PlayerState, WorldState
from worldkit.model.arena import Arena
from worldkit.model.connections import Link, Route, Treaty
from worldkit.model.pact import Pact
from worldkit.model.player import Migration, Player
from worldkit.model.registries import ArenaRegistry, WorldRegistry, arena_registry, world_registry
from worldkit.model.seats import Seats
from worldkit.model.stage import Stage
from worldkit.model.world import World
from worldkit.results.files import load, save
from worldkit.results.logs import read_actions, read_logs
from worldkit.results.metrics import effect, scorecard
from worldkit.results.outcomes import Outcome
from worldkit.results.tables import transcript
from worldkit.results.tidy import drop_empty, tidy
from worldkit.runtime.rounds.decisions import Decision
from worldkit.runtime.rounds.running import TickResult
from worldkit.runtime.rounds.viewing.governor_view import Snapshot
from worldkit.runtime.rounds.viewing.player_view import View
from worldkit.runtime.store.messages import Message

__all__ = [
    "Action",
    "ActionSpace",
    "Amount",
    "Arena",
    "ArenaRegistry",
    "ArenaState",
    "CloseArena",
    "CompileError",
    "Decision",
    "Definition",
    "Description",
    "Dims",
    "Engine",
    "Exclude",
    "FormatError",
    "InvalidTypeError",
    "InvalidValueError",
    "LimitError",
    "Link",
    "Message",
    "Migrate",
    "Migration",
    "MigrationError",
    "Orders",
    "Other",
    "Outcome",
    "Pact",
    "Parameter",
    "PauseHarvest",
    "Perturbation",
    "Placeholder",
    "Player",
    "PlayerState",
    "Players",
    "ResumeHarvest",
    "Retire",
    "RoundError",
    "Route",
    "RouteChoice",
    "Rule",
    "ScaleStock",
    "Seats",
    "SetLimit",
    "SetLinkRate",
    "SetPact",
    "SetParameter",
    "SetStock",
    "Snapshot",
    "SolveError",
    "Spawn",
    "Stage",
    "StaleHandleError",
    "StateError",
    "Strategy",
    "TickResult",
    "Ties",
    "Transfer",
    "Treaty",
    "UnknownNameError",
    "View",
    "World",
    "WorldRegistry",
    "WorldState",
    "WorldkitError",
    "__version__",
    "arena_registry",
    "catalogue",
    "drop_empty",
    "effect",
    "engine",
    "engines",
    "governance",
    "limits",
    "load",
    "read_actions",
    "read_logs",
    "route_choice",
    "route_choices",
    "rule",
    "rules",
    "save",
    "scorecard",
    "serve",
    "settings_of",
    "strategies",
    "strategy",
    "tidy",
    "transcript",
    "world_registry",
]

# A newly declared order is public at once. The names above are for editors and type checkers.
globals().update(Perturbation.kinds())
__all__ += [name for name in Perturbation.kinds() if name not in __all__]
