"""The served worlds: who may reach each, and the thread on which its requests take turns."""

import asyncio
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from fastapi import HTTPException

import worldkit as wk
from worldkit import scenarios
from worldkit.definitions.meta_agents import BuiltIn
from worldkit.interop.server import limits
from worldkit.interop.server.allowance import Allowance
from worldkit.scenarios.building import perturbation

T = TypeVar("T")


def no_such_world() -> HTTPException:
    return HTTPException(404, "No world has that id and owner key.")


def _scenario_options() -> dict[str, Any]:
    most = {"max_arenas": limits.MAX_ARENAS, "max_players": limits.MAX_PLAYERS}
    return most | {"max_entries": limits.MAX_ENTRIES, "built_in_only": True}


class Hosted:
    """A world and what the server knows of it. Touch it only from inside `run`."""

    def __init__(self, world: wk.World, registry: wk.WorldRegistry) -> None:
        self.world, self.allowance, self._registry = world, Allowance(world), registry
        # With a thread of its own, a world serves its requests in order and holds up no other.
        self._thread = ThreadPoolExecutor(1, "worldkit-world")
        self._meta_agents: dict[str, Any] = {}
        self._numbers = itertools.count()

    async def run(self, work: Callable[[], T]) -> T:
        """Do `work` once the requests that came earlier are done."""

        def if_still_here() -> T:
            if self._registry.get_world(self.world.id) is None:
                raise no_such_world()
            return work()

        return await asyncio.wrap_future(self._thread.submit(if_still_here))

    def add(self, section: str, entry: Any) -> dict[str, Any]:
        """Add one entry of a scenario, and give it as the summary shows it."""
        grown = self.world.fork()
        scenarios.extend(grown, {section: [entry]}, **_scenario_options())
        self.allowance.grow_to(grown)
        known = {each["id"] for each in self.summary()[section]}
        scenarios.extend(self.world, {section: [entry]}, **_scenario_options())
        entries: list[dict[str, Any]] = self.summary()[section]
        return next(each for each in entries if each["id"] not in known)

    def perturb(self, entries: list[dict[str, Any]], at: int | None) -> dict[str, Any]:
        changes = [perturbation(entry) for entry in entries]
        if at is None:
            self.world.perturb(*changes)
        else:
            schedule = [entry | {"at": at} for entry in entries]
            scenarios.extend(self.world, {"schedule": schedule}, **_scenario_options())
        return self.summary()

    def run_rounds(self, n: int) -> dict[str, Any]:
        self.allowance.play(n)
        self.world.run_rounds(n, progress=False)
        return self.summary()

    def dataset(self) -> bytes:
        """The file that `wk.save` writes."""
        with TemporaryDirectory() as folder:
            wk.save(self.world.to_dataset(), path := Path(folder, "dataset.nc"))
            return path.read_bytes()

    def meta_agents(self) -> dict[str, Any]:
        """The meta-agents, by ids that stay the same when others come and go."""
        ids = {id(agent): name for name, agent in self._meta_agents.items()}
        self._meta_agents = {
            ids.pop(id(agent), "") or f"meta-agent-{next(self._numbers)}": agent
            for agent in self.world.meta_agents
        }
        return self._meta_agents

    def summary(self) -> dict[str, Any]:
        agents = [{"id": name} | _described(agent) for name, agent in self.meta_agents().items()]
        return self.world.summary() | {"meta_agents": agents}


def _described(agent: Any) -> dict[str, Any]:
    return {"kind": type(agent).__name__} | (vars(agent) if isinstance(agent, BuiltIn) else {})


class Host:
    """A registry, as the server uses it."""

    def __init__(self, registry: wk.WorldRegistry, log_dir: Path | None) -> None:
        self.registry, self._log_dir = registry, log_dir
        self._hosted: dict[str, Hosted] = {}

    async def create(
        self, scenario: str | dict[str, Any], size: int, key: str | None
    ) -> dict[str, str]:
        """Build and register the world of a scenario, given as TOML or as plain data."""
        if key is not None and len(key) < limits.MIN_KEY_LENGTH:
            raise wk.InvalidValueError(
                f"An owner key has at least {limits.MIN_KEY_LENGTH} characters. Send no "
                "Authorization header to have one made."
            )
        self._check_room()
        hosted = await asyncio.to_thread(self._build, scenario, size)
        # Others may have been registered in the meantime.
        self._check_room()
        self._hosted[hosted.world.id] = hosted
        return asdict(self.registry.add_world(hosted.world, owner_key=key))

    def _check_room(self) -> None:
        if len(self.registry) >= limits.MAX_WORLDS:
            raise HTTPException(
                503, f"This server holds its limit of {limits.MAX_WORLDS} worlds. Delete one first."
            )

    def _build(self, scenario: str | dict[str, Any], size: int) -> Hosted:
        options: dict[str, Any] = _scenario_options() | {"log_dir": self._log_dir}
        if isinstance(scenario, str):
            world = scenarios.loads(scenario, **options)
        else:
            # Version 1 of the API speaks format 1, whatever later releases may write.
            world = scenarios.from_dict({"format": 1} | scenario, **options)
        hosted = Hosted(world, self.registry)
        with hosted.allowance.sending(size):
            return hosted

    def find(self, world_id: str, key: str) -> Hosted:
        world = self.registry.get_world(world_id)
        if not self.registry.check_owner(world_id, key) or world is None:
            raise no_such_world()
        if world_id not in self._hosted:
            self._hosted[world_id] = Hosted(world, self.registry)
        return self._hosted[world_id]

    def delete(self, world_id: str) -> None:
        self.registry.remove_world(world_id)
        del self._hosted[world_id]
