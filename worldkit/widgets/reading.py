"""The tables that panels draw from, read from the world once however many panels ask."""

from functools import cached_property

import pandas as pd
import xarray as xr

import worldkit as wk


class Reading:
    """A world as it stands. Make a new one whenever the world changes."""

    def __init__(self, world: wk.World) -> None:
        self.world = world
        self.round = world.global_clock

    @cached_property
    def dataset(self) -> xr.Dataset:
        return self.world.to_dataset()

    @cached_property
    def players(self) -> pd.DataFrame:
        return self.world.players_frame()

    @cached_property
    def events(self) -> pd.DataFrame:
        return self.world.events()

    @cached_property
    def messages(self) -> pd.DataFrame:
        return self.world.messages()

    @cached_property
    def groups(self) -> dict[tuple[str, str], int]:
        """How many players of each label are in each arena."""
        sizes = self.players.groupby(["arena", "label"], sort=False, observed=True).size()
        return dict(zip(sizes.index, sizes.tolist(), strict=True))

    @cached_property
    def labels(self) -> list[str]:
        """In the dataset's order, so that the map and the charts agree on colours."""
        recorded = [str(label) for label in self.dataset["label"].values]
        return list(dict.fromkeys([*recorded, *(label for _, label in self.groups)]))
