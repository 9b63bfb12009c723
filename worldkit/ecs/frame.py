"""Components as a table."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from worldkit.ecs.components import field_names
from worldkit.ecs.layout import layout_of
from worldkit.ecs.query import Query
from worldkit.ecs.storage.backend import Backend


def to_frame(backend: Backend, query: Query) -> pd.DataFrame:
    keys = backend.select(query)
    columns: list[tuple[str, str, Any]] = []
    for kind in dict.fromkeys(query):
        owner, names = kind.__name__, field_names(kind)
        # A type that the backend derives may say more as a component than as a column.
        if layout_of(kind) is not None and kind not in backend.read_only_types:
            columns += [
                (owner, k, c if c.ndim == 1 else list(c))
                for k, c in backend.gather(kind, keys).items()
            ]
            continue
        values = list(backend.copies(kind, keys))
        if names is None:
            columns.append((owner, owner, values))
        else:
            columns += [(owner, name, [getattr(each, name) for each in values]) for name in names]
    uses = Counter(name for _, name, _ in columns)
    data = {name if uses[name] == 1 else f"{owner}.{name}": each for owner, name, each in columns}
    # Ids are tuples, which pandas would otherwise spread over the levels of a MultiIndex.
    ids = np.fromiter(backend.entities_of(keys), object, len(keys))
    return pd.DataFrame(data, index=pd.Index(ids, name="entity", tupleize_cols=False))
