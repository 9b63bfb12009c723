"""Who decided what, and when."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from worldkit.errors import FormatError
from worldkit.model.world import World

# As a target, it stands for each neighbour who has no entry of their own. No name can be this.
EVERYBODY = "\n"


@dataclass(frozen=True)
class Decisions:
    """`entries` has a row for each action, or for each that is aimed at one neighbour.

    Its `line` is its row in the table that `where` names. An action that is given by an option's
    name has that as its `word`. `changes` has what is to be done to the world before a round.
    """

    where: str
    entries: pd.DataFrame
    from_class: bool
    changes: Mapping[int, Callable[[World], None]]

    def refuse(self, entry: Any, problem: str) -> FormatError:
        return FormatError(f"{self.where}, row {self.entries['line'].iloc[entry]}: {problem}")
