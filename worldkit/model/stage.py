"""Stages."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from worldkit.kernel.columns import Array
from worldkit.kernel.tables import StageSettings
from worldkit.mechanisms.functions import Engine, as_engine
from worldkit.model.editing import edit
from worldkit.model.handle import ArenaPart, Directory
from worldkit.runtime.store import stages
from worldkit.runtime.store.sealing import keeps_numbers_hidden


class Stage(ArenaPart, StageSettings):
    """A part of an arena's turn, with an engine of its own. Make one with `Arena.add_stage`."""

    _kind = "stage"
    _changed_by = {"engine": ".update(engine={})"}  # noqa: RUF012

    @property
    def engine(self) -> Engine:
        """What turns its actions into payoffs."""
        return cast(Engine, self._store.configured_at(self._record))

    @edit(placeholders=True)
    def update(self, *, engine: Engine | None = None, **settings: Any) -> None:
        """Change the stage, which keeps its place in the turn: all of it, or on error nothing.

        Parameters
        ----------
        engine : Engine, optional
            How actions become harvests, payoffs and a new stock.
        **settings
            Any of `before`, `every`, `repeat` and `in_order`, as for `Arena.add_stage`.
        """
        self._encode(self._title, settings)
        if engine is not None:
            stages.check_alike(self._store, self.name, engine := as_engine(engine), self._live_row)
            stages.put_engine(self._store, self._row, engine)
        super().update(**settings)

    def _describe(self) -> str:
        return f"{self.engine.name}, {super()._describe()}"


class Stages(Directory[Stage]):
    """An arena's stages."""

    def _by_name(self) -> dict[str, int]:
        return stages.rows_in(self._store, self._owner._live_row)

    def _rows(self) -> Array:
        return np.array(list(self._by_name().values()), int)

    def _find(self, name: object) -> int:
        return self._by_name().get(name, -1) if isinstance(name, str) else -1

    @keeps_numbers_hidden
    def __contains__(self, name: object) -> bool:
        if isinstance(name, Stage):
            return name._alive and name.arena is self._owner
        return super().__contains__(name)

    @keeps_numbers_hidden
    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name())
