"""An editor for each kind of thing in a world: its fields, and the calls that change it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import worldkit as wk
from worldkit.definitions.meta_agents import META_AGENTS
from worldkit.errors import InvalidValueError
from worldkit.widgets.forms.definitions import definition_call, definition_fields, setting_fields
from worldkit.widgets.forms.form import Field, Form, choice
from worldkit.widgets.history import recipes
from worldkit.widgets.history.calls import GOVERNANCE, WK, WORLD, Call, recipe
from worldkit.widgets.reading import Reading

Chosen = Mapping[str, Any]


class Editor(ABC):
    """`which` picks out one of the kind, and is None for one that is about to be added."""

    noun: str
    plural: str
    about: str
    settings: Sequence[Field] = ()

    @abstractmethod
    def existing(self, now: Reading) -> dict[Any, str]:
        """A caption for each one in the world."""

    @abstractmethod
    def fields(self, now: Reading, which: Any, chosen: Chosen) -> list[Field]: ...

    @abstractmethod
    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        """The call that adds one, and what to call it in the notice."""

    @abstractmethod
    def change(self, now: Reading, which: Any, key: str, form: Form) -> Call: ...

    @abstractmethod
    def remove(self, which: Any) -> Call: ...

    def _filled(self, settings: Mapping[str, Any]) -> list[Field]:
        return [replace(field, value=settings[field.key]) for field in self.settings]

    def _options(self, form: Form) -> dict[str, Any]:
        return {f.key: form[f.key] for f in self.settings if form[f.key] is not None}


class ArenaEditor(Editor):
    noun, plural = "arena", "Arenas"
    about = "A shared stock, and the rules by which it is taken and regrows."
    settings = setting_fields(wk.Arena._settings)

    def existing(self, now: Reading) -> dict[Any, str]:
        return {name: name for name in now.world.arenas}

    def fields(self, now: Reading, which: Any, chosen: Chosen) -> list[Field]:
        if which is None:
            taken = {*now.world.arenas, *now.dataset["arena"].values}
            free = next(f"arena{n}" for n in count(1) if f"arena{n}" not in taken)
            name, stock = Field("name", "Name", "text", free), Field("stock", "Stock", blank="full")
            return [name, *definition_fields("engine", None, chosen), stock, *self.settings]
        arena = now.world.arenas[which]
        stock = Field("stock", "Stock", value=float(f"{arena.stock:.6g}"))
        engine = definition_fields("engine", arena.engine, chosen)
        return [*engine, stock, *self._filled(arena.settings)]

    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        changed = {f.key: form[f.key] for f in self.settings if form.raw()[f.key] != f.shown()}
        stock = {} if form["stock"] is None else {"stock": form["stock"]}
        arena = WK.Arena(form["name"], definition_call("engine", None, form), **stock, **changed)
        return WORLD.add_arena(arena), form["name"]

    def change(self, now: Reading, which: Any, key: str, form: Form) -> Call:
        arena = WORLD.arenas[which]
        if key == "stock":
            return arena.set_stock(form[key])
        if key.startswith("engine"):
            held = now.world.arenas[which]
            engine = definition_call("engine", held.engine, form)
            # An arena starts full, and should still do so when its capacity is raised.
            if now.round == 0 and held.stock == held.capacity:
                return recipe(recipes.set_engine_and_refill)(WORLD, which, engine)
            return arena.update(engine=engine)
        return arena.update(**{key: form[key]})

    def remove(self, which: Any) -> Call:
        return WORLD.remove_arena(which)


class GroupEditor(Editor):
    noun, plural = "group", "Players"
    about = "The players of one label in one arena."

    def existing(self, now: Reading) -> dict[Any, str]:
        return {(arena, label): f"{label} in {arena}" for arena, label in now.groups}

    def fields(self, now: Reading, which: Any, chosen: Chosen) -> list[Field]:
        if which is not None:
            size = Field("n", "How many", "integer", now.groups[which])
            return [size, *definition_fields("strategy", self._strategy(now, which), chosen)]
        return [
            choice("arena", "Arena", now.world.arenas),
            Field("n", "How many", "integer", 4),
            Field("label", "Label", "text", blank="the strategy's name"),
            Field("wealth", "Starting wealth", value=0),
            *definition_fields("strategy", None, chosen),
        ]

    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        arena, label = form["arena"], form["label"] or form["strategy"]
        strategy = definition_call("strategy", None, form)
        call = WORLD.arenas[arena].add_players(
            strategy, form["n"], wealth=form["wealth"], label=label
        )
        return call, f"{label} in {arena}"

    def change(self, now: Reading, which: Any, key: str, form: Form) -> Call:
        if key == "n":
            if form["n"] < 1:
                raise InvalidValueError(
                    f"A group cannot have {form['n']} players. To be rid of it, press Remove."
                )
            return recipe(recipes.resize_group)(WORLD, *which, form["n"])
        strategy = definition_call("strategy", self._strategy(now, which), form)
        return recipe(recipes.set_group_strategy)(WORLD, *which, strategy)

    def remove(self, which: Any) -> Call:
        return recipe(recipes.resize_group)(WORLD, *which, 0)

    def _strategy(self, now: Reading, which: Any) -> Any:
        table = now.players
        first = table.index[(table["arena"] == which[0]) & (table["label"] == which[1])][0]
        return now.world.players[first].strategy


class ConnectionEditor(Editor):
    """What the world holds by name and can update: links, routes and treaties."""

    def existing(self, now: Reading) -> dict[Any, str]:
        return {name: name.replace("->", " → ") for name in getattr(now.world, self.plural.lower())}

    def fields(self, now: Reading, which: Any, chosen: Chosen) -> list[Field]:
        if which is not None:
            return self._filled(getattr(now.world, self.plural.lower())[which].settings)
        return [*self._ends(list(now.world.arenas)), *self.settings]

    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        source, target = form["source"], form["target"]
        call = getattr(WORLD, f"add_{self.noun}")(source, target, **self._options(form))
        return call, f"{source} → {target}"

    def change(self, now: Reading, which: Any, key: str, form: Form) -> Call:
        held: Call = getattr(WORLD, self.plural.lower())
        return held[which].update(**{key: form[key]})

    def remove(self, which: Any) -> Call:
        remove: Call = getattr(WORLD, f"remove_{self.noun}")
        return remove(which)

    def _ends(self, names: list[str]) -> list[Field]:
        second = names[1] if names[1:] else None
        return [choice("source", "Source", names), choice("target", "Target", names, second)]


class LinkEditor(ConnectionEditor):
    noun, plural = "link", "Links"
    about = "Each round a share of the source's stock flows to the target."
    settings = setting_fields(wk.Link._settings)


class RouteEditor(ConnectionEditor):
    noun, plural = "route", "Routes"
    about = "Lets players move from the source to the target by their own choice."
    settings = setting_fields(wk.Route._settings)

    def _filled(self, settings: Mapping[str, Any]) -> list[Field]:
        fields, when = super()._filled(settings), settings["when"]
        if isinstance(when, str):
            return fields
        # A route choice is shown, and can be replaced by a condition.
        own = [(repr(when), None)]
        return [
            replace(f, value=None, options=[*own, *f.options]) if f.key == "when" else f
            for f in fields
        ]


class TreatyEditor(ConnectionEditor):
    noun, plural = "treaty", "Treaties"
    about = "Terms between arenas. Breaches are recorded, and a meta-agent may act on them."
    settings = setting_fields(wk.Treaty._settings)

    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        named = {"name": form["name"]} if form["name"] else {}
        call = WORLD.add_treaty(form["arenas"], **self._options(form), **named)
        return call, f"between {' and '.join(form['arenas'])}"

    def _ends(self, names: list[str]) -> list[Field]:
        return [
            Field("arenas", "Parties", "choices", names[:2], [(name, name) for name in names]),
            Field("name", "Name", "text", blank="automatic", wide=True),
        ]


class PactEditor(Editor):
    noun, plural = "pact", "Pacts"
    about = "A quota on each member's action, with fines for those who are caught over it."
    settings = setting_fields(wk.Pact._settings)

    def existing(self, now: Reading) -> dict[Any, str]:
        arenas = now.world.arenas.items()
        return {(name, pact): f"{pact} in {name}" for name, arena in arenas for pact in arena.pacts}

    def fields(self, now: Reading, which: Any, chosen: Chosen) -> list[Field]:
        if which is not None:
            return self._filled(now.world.arenas[which[0]].pacts[which[1]].settings)
        arena = choice("arena", "Arena", now.world.arenas, chosen.get("arena"))
        labels = [(f"signed by {label}", label) for at, label in now.groups if at == arena.shown()]
        members = Field("members", "Binds", "choice", None, [("all residents", None), *labels])
        return [arena, members, Field("name", "Name", "text", blank="automatic"), *self.settings]

    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        arena, options, table = form["arena"], self._options(form), now.players
        if form["members"] is not None:
            signed = (table["arena"] == arena) & (table["label"] == form["members"])
            options["members"] = table.index[signed].tolist()
        if form["name"]:
            options["name"] = form["name"]
        return WORLD.arenas[arena].add_pact(**options), f"in {arena}"

    def change(self, now: Reading, which: Any, key: str, form: Form) -> Call:
        return WORLD.arenas[which[0]].pacts[which[1]].update(**{key: form[key]})

    def remove(self, which: Any) -> Call:
        return WORLD.arenas[which[0]].remove_pact(which[1])


class MetaAgentEditor(Editor):
    noun, plural = "meta-agent", "Meta-agents"
    about = "Watches the whole world, and intervenes at the end of each round."

    def existing(self, now: Reading) -> dict[Any, str]:
        agents = now.world.meta_agents
        return {index: f"{index + 1}. {type(each).__name__}" for index, each in enumerate(agents)}

    def fields(self, now: Reading, which: Any, chosen: Chosen) -> list[Field]:
        if which is None:
            kind = choice("kind", "Kind", META_AGENTS, chosen.get("kind"), wide=True)
            return [kind, *self._arguments(now, kind.shown(), None)]
        agent = now.world.meta_agents[which]
        name = type(agent).__name__
        built_in = META_AGENTS.get(name) is type(agent)
        return self._arguments(now, name, agent) if built_in else []

    def add(self, now: Reading, form: Form) -> tuple[Call, str]:
        return WORLD.add_meta_agent(self._call(form["kind"], form)), form["kind"]

    def change(self, now: Reading, which: Any, key: str, form: Form) -> Call:
        agent = self._call(type(now.world.meta_agents[which]).__name__, form)
        return recipe(recipes.replace_meta_agent)(WORLD, which, agent)

    def remove(self, which: Any) -> Call:
        return WORLD.remove_meta_agent(WORLD.meta_agents[which])

    def _arguments(self, now: Reading, kind: str, agent: object) -> list[Field]:
        held = META_AGENTS[kind] if agent is None else agent
        fields = setting_fields(META_AGENTS[kind]._settings, now.world.arenas)
        return [replace(f, key=f"{kind}.{f.key}", value=getattr(held, f.key, None)) for f in fields]

    def _call(self, kind: str, form: Form) -> Call:
        build: Call = getattr(GOVERNANCE, kind)
        return build(**{name: form[f"{kind}.{name}"] for name in META_AGENTS[kind]._settings})


EDITORS: dict[str, Editor] = {
    "arena": ArenaEditor(),
    "group": GroupEditor(),
    "link": LinkEditor(),
    "route": RouteEditor(),
    "pact": PactEditor(),
    "treaty": TreatyEditor(),
    "meta-agent": MetaAgentEditor(),
}
