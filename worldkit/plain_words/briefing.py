"""The rules that a player is under, with today's prices."""

from collections.abc import Iterable
from typing import Any

from worldkit import core as wk
from worldkit._support.words import count, number, percent, stock_shown
from worldkit.plain_words.wording import capitalised, field_in_words, value_in_words

_SERVING = {
    "simultaneous": "each gets the same share of what they asked",
    "sequential": "they are served seat by seat, and yours is number {place}",
    "random": "they are served in a random order",
}


def _stages(around: Any) -> list[str]:
    main = around.engine.in_words()
    if not around.stages:
        return [main]
    earlier: list[str] = []
    later: list[str] = []
    for name, (engine, before, every, repeat) in around.stages.items():
        title = f"Stage “{name}”"
        if every > 1:
            title += f", once in {every} rounds"
        if repeat > 1:
            title += f", {repeat} times"
        (earlier if before else later).append(_titled(title, engine.in_words()))
    return [*earlier, _titled("Main stage", main), *later]


def _titled(title: str, text: str) -> str:
    return f"{title}: {text}" if text else f"{title}."


def _covers(rule: wk.Rule, arena: str) -> bool:
    """A rule `among` other arenas belongs to another treatment."""
    among: Any = rule.parameters.get("among")
    names = among if isinstance(among, tuple) and all(isinstance(n, str) for n in among) else ()
    return not names or arena in names


def deal_periods(rules: Iterable[wk.Rule], arena: str) -> tuple[int, ...]:
    """The `every` of each rule that deals this arena's players as strangers."""
    deals = (rule for rule in rules if rule.definition.built_in and rule.name == "rematch")
    periods: list[Any] = [rule.parameters["every"] for rule in deals if _covers(rule, arena)]
    return tuple(map(int, periods))


def _meta_agents(around: Any) -> list[str]:
    told = []
    for agent in around.meta_agents:
        # A subclass may govern in another way, so it has to describe itself.
        description = vars(type(agent)).get("description")
        if isinstance(description, wk.Description) and description.text:
            told.append(description.in_words(vars(agent)))
    return told


def _pact(pact: Any, offences: int) -> str:
    factor = pact.escalation ** min(offences, 300) if pact.fine or pact.fine_per_unit else 0.0
    fine = number(pact.fine * factor)
    if pact.fine_per_unit:
        per_unit = f"{number(pact.fine_per_unit * factor)} for each unit over"
        fine = f"{fine}, and {per_unit}" if pact.fine else per_unit
    binds = "binds you" if pact.binds_me else "would bind you if you signed"
    text = (
        f"The pact “{pact.name}” {binds}. Going over {number(pact.quota)} is caught with a chance "
        f"of {percent(pact.monitoring)}, and your next fine is {fine}."
    )
    if (pact.fine or pact.fine_per_unit) and pact.escalation != 1:
        text += f" Each offence multiplies it by {number(pact.escalation)}."
    if pact.fee:
        text += f" Its fee is {number(pact.fee)} a round."
    return text


def _treaty(name: str, terms: dict[str, Any]) -> str:
    breaches = []
    if terms["max_harvest"] is not None:
        most = number(terms["max_harvest"])
        breaches.append(f"all its parties together take more than {most} in a round")
    if terms["min_stock"] is not None:
        breaches.append(f"the stock of any of its parties falls below {number(terms['min_stock'])}")
    if not breaches:
        return ""
    return f"You are under the treaty “{name}”. It is breached if {', or if '.join(breaches)}."


def _route(route: Any) -> str:
    terms = number(route.cost) if route.cost else "nothing"
    if route.min_reputation:
        terms += f", with a reputation of {number(route.min_reputation)}"
    there = count(route.n_players, "player")
    if route.capacity:
        there = f"a stock of {number(stock_shown(route.stock, route.capacity))} and {there}"
    return f"You can move to {route.target} for {terms}. It has {there}."


def rules_in_words(view: wk.View) -> list[str]:
    """A short paragraph for each stage, limit, pact, rule and route that the player is under."""
    around = view.surroundings
    settings = around.settings
    told = _stages(around)
    if view.arena.capacity and around.engine.definition.description.serves:
        serving = _SERVING[settings["scheduler"]].format(place=view.me.place + 1)
        told.append(f"If players ask for more than there is, {serving}.")
    if around.is_linked and view.arena.capacity:
        told.append("Some stock also flows between here and elsewhere.")
    if around.is_paused:
        told.append("A moratorium is in force: whatever you ask counts as 0.")
    if settings["limit"] is not None:
        told.append(f"Actions are capped at {number(settings['limit'])}.")
    if settings["collapse_below"] is not None:
        least = number(settings["collapse_below"])
        told.append(f"If the stock ends a round below {least}, it collapses and the game ends.")
    told += [_pact(pact, view.me.offences) for pact in view.pacts]
    told += [_treaty(name, terms) for name, terms in around.treaties.items()]
    told += [rule.in_words() for rule in around.rules if _covers(rule, view.arena_name)]
    if deal_periods(around.rules, view.arena_name):
        told.append("With each deal, everybody is given a new number.")
    told += _meta_agents(around)
    told += map(_route, view.routes)
    return [text for text in told if text]


def standing(view: wk.View) -> dict[str, str]:
    """The few numbers that a player has to know, and the state that is shown to them."""
    arena = view.arena
    me = view.me
    facts = {"Stock": number(stock_shown(arena.stock, arena.capacity))} if arena.capacity else {}
    facts |= {"Players here": f"{arena.n_players:,}", "Your wealth": number(me.wealth)}
    # Whoever cannot move has no need of the name, which may give a treatment away.
    if view.routes or view.arena_name in view.action_space.options:
        facts["You are in"] = view.arena_name
    if arena.asked and view.action_space.kind == "amount":
        facts["Asked before you"] = number(arena.asked)
    if view.pacts:
        facts |= {"Reputation": f"{me.reputation:.2f}", "Offences": str(me.offences)}
    for owner, fields in view.shown.items():
        for name, value in fields.items():
            words = field_in_words(name)
            label = f"Your {words}" if owner == "player" else capitalised(words)
            facts[f"{label} ({owner})" if label in facts else label] = value_in_words(value)
    return facts
