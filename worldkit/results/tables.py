"""Events and messages that an experiment kept, and the transcript that they make."""

import json
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from worldkit.errors import InvalidTypeError

TABLES = ("events", "messages")
FORMAT = 1
_SHOWN = 400


def packed(table: pd.DataFrame) -> str:
    """As text, which every kind of result can hold one of for each run."""
    columns = {
        name: each.astype(object).where(each.notna(), None).tolist() for name, each in table.items()
    }
    return json.dumps({"format": FORMAT, "columns": columns})


def is_table(data: xr.DataArray) -> bool:
    return data.name in TABLES and data.dtype.kind not in "biuf"


def unpacked(data: xr.DataArray) -> pd.DataFrame:
    """The rows of every run, after a column for each of the run's labels."""
    data, tables = data.compute(), []
    for place in np.ndindex(data.shape):
        run = data[place]
        # An unfinished store has nothing for some runs.
        if text := run.item():
            table = pd.DataFrame(json.loads(text)["columns"])
            labels = {
                f"{name}{'_' * (name in table)}": [each.item()] * len(table)
                for name, each in sorted(run.coords.items(), key=lambda each: each[0] == "seed")
            }
            tables.append(pd.DataFrame(labels | dict(table.items())))
    whole = pd.concat([each for each in tables if len(each)] or tables[:1] or [pd.DataFrame()])
    return whole.astype({"value": float} if "value" in whole else {}).reset_index(drop=True)


class Transcript(pd.DataFrame):
    """A table that a notebook shows as a conversation, with nothing cut short."""

    @property
    def _constructor(self) -> type["Transcript"]:
        return Transcript

    def _repr_html_(self) -> str | None:
        if not {"round", "speaker", "kind", "to", "text"} <= set(self.columns):
            return pd.DataFrame(self)._repr_html_()  # type: ignore[operator, no-any-return]
        headings, lines, last = list(self.columns[: list(self.columns).index("round") + 1]), [], ""
        for row in self.head(_SHOWN).to_dict("records"):
            if (heading := ", ".join(f"{name} {row[name]}" for name in headings)) != last:
                lines.append(f"<h4>{escape(last := heading)}</h4>")
            verb = {"note": "notes", "private": f"to {row['to']}"}.get(row["kind"], "")
            who = escape(f"{row['speaker'] if pd.notna(row['speaker']) else 'Announcement'} {verb}")
            faint = ' style="opacity: 0.65"' * (row["kind"] == "note")
            lines.append(f"<p{faint}><b>{who.strip()}:</b> {escape(str(row['text']))}</p>")
        lines += [f"<p>… and {len(self) - _SHOWN:,} more</p>"] * (len(self) > _SHOWN)
        # The classes stop MathJax from reading dollars as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</div>'


def transcript(source: Any) -> pd.DataFrame:
    """What players said, and the notes in which they gave their reasons.

    Parameters
    ----------
    source : World or xarray.Dataset
        A world, or a sweep or what-if that was run with `tables=True`.

    Returns
    -------
    pandas.DataFrame
        Any run's labels, then `round`, `arena`, `speaker`, `kind`, `to` and `text`. Within a round
        the notes come first. A notebook shows it as a conversation.
    """
    if isinstance(source, xr.Dataset) and all(name in source for name in TABLES):
        events, messages = (unpacked(source[name]) for name in TABLES)
    elif all(callable(getattr(source, name, None)) for name in TABLES):
        events, messages = source.events(), source.messages()
    else:
        raise InvalidTypeError("transcript() takes a World, or runs made with tables=True.")
    order = list(messages.columns[: list(messages.columns).index("round") + 1])
    notes = events[events["kind"] == "note"].rename(columns={"player": "speaker", "cause": "text"})
    said = messages.rename(columns={"sender": "speaker", "recipient": "to"})
    both = pd.concat([each for each in (notes, said) if len(each)] or [said])
    both = both.reindex(columns=[*order, "arena", "speaker", "kind", "to", "text"])
    return Transcript(both.sort_values(order, kind="stable", ignore_index=True))
