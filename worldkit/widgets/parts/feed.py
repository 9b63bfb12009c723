"""The latest events and messages, newest first."""

import re
from typing import Any

import ipywidgets
import pandas as pd

from worldkit.results.schema import EVENTS
from worldkit.widgets.drawing import markup
from worldkit.widgets.reading import Reading

LENGTH = 40


class Feed:
    def __init__(self) -> None:
        self.box = ipywidgets.HTML()

    def draw(self, now: Reading) -> None:
        items: list[tuple[Any, str]] = [
            *((row.round, describe_event(row)) for row in now.events.tail(LENGTH).itertuples()),
            *((row.round, _message(row)) for row in now.messages.tail(LENGTH).itertuples()),
        ]
        latest = sorted(items, key=lambda item: item[0])[::-1][:LENGTH]
        self.box.value = markup.table(
            ("Round", "What happened"), latest, empty="Events and messages will appear here."
        )


def given(value: Any) -> bool:
    return not pd.isna(value) and value != ""


def cause_of(event: Any) -> str:
    """An event's cause, with a meta-agent's arguments left out."""
    return re.sub(r"(?<=\w)\(.*\)", "", event.cause) if given(event.cause) else ""


def describe_event(event: Any) -> str:
    if event.kind == "note":
        return (
            f"{event.player if given(event.player) else 'Governance'} noted: {_quoted(event.cause)}"
        )
    words = {name: getattr(event, name) for name in ("arena", "player", "target", "cause")}
    words = {name: word if given(word) else "" for name, word in words.items()}
    value = markup.number(event.value) if abs(event.value) < float("inf") else "none"
    subject = words["player"] or words["arena"] or "The world"
    text = " ".join(EVENTS[event.kind].format(**words, value=value, subject=subject).split())
    # What was done by hand needs no explanation, and a pact or treaty is already named.
    explained = words["cause"] not in ("", "manual", words["target"])
    return f"{text} ({cause_of(event)})" if explained else text


def _message(message: Any) -> str:
    sender = message.sender if given(message.sender) else "Announcement"
    audience = f"to {message.recipient}" if given(message.recipient) else f"in {message.arena}"
    return f"{sender} {audience}: {_quoted(message.text)}"


def _quoted(text: str) -> str:
    return f"“{text[:300]}{'…' * (len(text) > 300)}”"
