"""Compare treatments by their independent units, and never by rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from worldkit._support import checks
from worldkit.errors import FormatError, InvalidTypeError, InvalidValueError, unknown, warn
from worldkit.inference.people.records import (
    Names,
    Records,
    Source,
    check_where,
    column_names,
    read_records,
)
from worldkit.kernel.columns import Array, Floats
from worldkit.scenarios.stray_rows import is_summary

_PERMUTATIONS = 9_999
_COLUMNS = ("units", "mean", "low", "high", "difference", "difference_low", "difference_high", "p")


def compare(
    data: Source | xr.Dataset,
    value: str,
    by: Names,
    unit: Names | None = None,
    baseline: Any = None,
    *,
    paired: bool | None = None,
    level: float = 0.95,
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    seed: int = 0,
) -> pd.DataFrame:
    """Compare treatments with a baseline, counting each independent unit once.

    The value is first averaged within each unit, so a group that played twenty rounds is one
    observation. Missing values and the decisions of stand-ins are left out.

    Parameters
    ----------
    data : DataFrame, path or Dataset
        A table, a CSV or Excel file, or what `sweep` or `what_if` returned.
    value : str
        The column or variable to compare.
    by : str or list of str
        The column or dimension that names the treatment. Several are joined with "/".
    unit : str or list of str
        The columns that together name an independent unit. That is a group that stayed together,
        or with rematching the whole pool that was mixed. For a dataset it is "seed".
    baseline : optional
        The treatment that the others are compared with. By default it is the first.
    paired : bool, optional
        Every unit had every treatment, so each is compared with itself. By default a dataset is
        paired and a table is not.
    level : float
        The confidence of the intervals.
    where : dict, optional
        Use only the rows with these values, as in `{"stage": "main", "round": slice(11, 20)}`. Each
        is one value, a list of them, or a slice of numbers, which includes both its ends.
    columns : dict, optional
        New names for a table's headings, as in `from_tables`.
    sheet : str, optional
        The sheet of an Excel file.
    decimal : "." or ",", optional
        The decimal mark, if the table leaves it in doubt.
    encoding : str
        That of a CSV file.
    seed : int
        It fixes the permutations, if there are too many to try them all.

    Returns
    -------
    DataFrame
        A row for each treatment, with the number of `units`, their `mean` and its interval from
        `low` to `high`. The `difference` from the baseline has `difference_low`, `difference_high`
        and a two-sided `p` by permutation, which is not corrected for the number of treatments.

    Raises
    ------
    FormatError
        If a unit is in two treatments without `paired`, or lacks one with it, or if players move
        between units.
    """
    level = checks.number("compare", "level", level, 0.5, 0.9999)
    seed = checks.seed(seed)
    checks.text("The value to compare", value)
    is_dataset = isinstance(data, xr.Dataset)
    paired = is_dataset if paired is None else checks.flag("compare", "paired", paired)
    if isinstance(data, xr.Dataset):
        rows = _from_dataset(data, value, by, unit or "seed", where)
    elif unit is None:
        raise InvalidTypeError(
            "compare needs to know what is independent, as in unit='group'. Rows seldom are."
        )
    else:
        treatments = column_names("by", by)
        units = column_names("unit", unit)
        (number,) = column_names("value", value)
        records = read_records(
            data,
            [*units, *treatments, number],
            [*units, *treatments, "player", "round", "stage", "stand_in"],
            [number],
            where=where,
            columns=columns,
            sheet=sheet,
            decimal=decimal,
            encoding=encoding,
        )
        rows = _from_records(records, number, treatments, units, paired)

    means = rows.dropna().groupby(["treatment", "unit"], sort=False)["value"].mean()
    names = rows["treatment"].unique().tolist()
    for name in set(names) - set(means.index.get_level_values(0)):
        raise InvalidValueError(f"The treatment {name!r} has no {value} that is not missing.")
    base = _baseline(names, baseline)
    table = [
        _describe(means[name], level) | _contrast(name, base, means, paired, level, seed)
        for name in names
    ]
    index = pd.Index(names, name=by if isinstance(by, str) else "/".join(by))
    result = pd.DataFrame(table, index, list(_COLUMNS))
    for name in result.index[result["units"] < 2]:
        warn(f"The treatment {name!r} has one independent unit, so it has no interval and no test.")
    return result


def _from_dataset(
    data: xr.Dataset, value: str, by: Names, unit: Names, where: Mapping[str, Any] | None
) -> pd.DataFrame:
    if value not in data.data_vars:
        raise unknown("variable", value, map(str, data.data_vars))
    check_where(where)
    where = where or {}
    values = data[value]
    treatments = [by] if isinstance(by, str) else list(by)
    units = [unit] if isinstance(unit, str) else list(unit)
    for name in [*treatments, *units, *where]:
        if name not in values.dims:
            raise unknown("dimension", name, map(str, values.dims), f"in {value}")
    for name in {"arena", "player", "label", "round"}.intersection(units):
        raise InvalidValueError(
            f"Within a run, one {name} is not independent of the next. Leave out `unit`, and "
            "sweep over several seeds."
        )
    for name, wanted in where.items():
        values = values.sel({name: _labels(values[name], wanted)})
    rounds = where.get("round", slice(None))
    has_no_first = isinstance(rounds, slice) and rounds.start is None
    if "round" in values.dims and "round" not in treatments and has_no_first:
        # Round 0 is the start, in which nobody has played, so it counts only if it is asked for.
        values = values.isel(round=values["round"].values > 0)
    rest = [dim for dim in values.dims if dim not in (*treatments, *units)]
    rows = values.mean(rest).to_series().rename(None)

    def joined(names: list[str]) -> Any:
        parts = [rows.index.get_level_values(name) for name in names]
        if len(parts) == 1:
            return parts[0]
        return ["/".join(map(str, row)) for row in zip(*parts, strict=True)]

    found = {"treatment": joined(treatments), "unit": joined(units), "value": rows.to_numpy()}
    return pd.DataFrame(found)


def _labels(along: xr.DataArray, wanted: Any) -> Any:
    if not isinstance(wanted, slice):
        return np.atleast_1d(wanted)
    if along.dtype.kind not in "iuf":
        return wanted
    # A slice of numbers goes by their size, in whatever order they were swept.
    between = along.sortby(along).sel({along.name: wanted})
    return along.values[along.isin(between).values]


def _from_records(
    records: Records, value: str, by: list[str], unit: list[str], paired: bool
) -> pd.DataFrame:
    treatments = records.ids(by)
    _check_treatments(records, treatments)
    units = records.ids(unit)
    stages = records.words("stage")
    if "stage" not in by:
        records.check(
            stages != stages[0],
            lambda row: (
                f"It is of the stage {stages[row]!r}, and others are of {stages[0]!r}. Choose "
                f"one, as in where={{'stage': {stages[0]!r}}}."
            ),
        )
    first = _first_of(treatments, units)
    if not paired:
        records.check(
            treatments != first,
            lambda row: (
                f"The unit {units[row]!r} is in both {first[row]!r} and {treatments[row]!r}. If "
                "it really had both, pass paired=True. If ids begin afresh in each treatment, "
                f"pass unit={[*by, *unit]}, with any site or session in which they do too."
            ),
        )
    _check_nobody_moves(records, [treatments], units)
    # Players' ids may begin afresh in each site or session.
    for left_out in unit if len(unit) > 1 else ():
        sessions = records.ids([name for name in unit if name != left_out])
        _check_nobody_moves(records, [treatments, sessions], units)
    values = np.where(records.flags("stand_in"), np.nan, records.numbers(value))
    return pd.DataFrame({"treatment": treatments, "unit": units, "value": values})


def _check_treatments(records: Records, treatments: Array) -> None:
    is_alone = ~pd.Series(treatments).duplicated(keep=False).to_numpy()
    records.check(
        [alone and is_summary(name) for alone, name in zip(is_alone, treatments, strict=True)],
        lambda _: "It looks like a row of totals. Delete it.",
    )
    first = _first_of(treatments, np.array([name.casefold() for name in treatments]))
    records.check(
        treatments != first,
        lambda row: f"The treatment {treatments[row]!r} is spelt {first[row]!r} above. Use one.",
    )


def _first_of(values: Array, *keys: Array) -> Array:
    """For each row, the value of the first that has the same keys."""
    return pd.Series(values).groupby(list(keys), sort=False).transform("first").to_numpy(object)


def _check_nobody_moves(records: Records, within: list[Array], units: Array) -> None:
    players = records.words("player")
    rounds = records.words("round")
    if (players == "").any() or (rounds == "").any():
        return
    # An id that is in two units at once is several people's, and says nothing of who moved.
    if (units != _first_of(units, *within, players, rounds)).any():
        return
    first = _first_of(units, *within, players)
    records.check(
        units != first,
        lambda row: (
            f"The player {players[row]!r} is in both {first[row]!r} and {units[row]!r}, so those "
            "are not independent. As the unit, name the session or pool within which they mixed."
        ),
    )


def _baseline(names: list[Any], baseline: Any) -> Any:
    if baseline is None:
        return names[0]
    for name in names:
        if name == baseline or str(name).removesuffix(".0") == str(baseline).removesuffix(".0"):
            return name
    raise unknown("treatment", baseline, map(str, names))


def _margin(level: float, *samples: Floats) -> float:
    """Half the interval of a mean, or of the difference of two by Welch's rule."""
    from scipy import stats

    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return math.nan
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    if not variances.any():
        return 0.0
    freedom = 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum()
    return float(stats.t.ppf((1 + level) / 2, freedom) * math.sqrt(variances.sum()))


def _describe(means: Any, level: float) -> dict[str, float]:
    mean = means.mean()
    margin = _margin(level, means.to_numpy())
    return {"units": len(means), "mean": mean, "low": mean - margin, "high": mean + margin}


def _contrast(
    name: Any, base: Any, means: Any, paired: bool, level: float, seed: int
) -> dict[str, float]:
    if name == base:
        return {}
    samples = [means[name].to_numpy(), means[base].to_numpy()]
    if paired:
        gaps = means[name] - means[base]
        for unit in gaps.index[gaps.isna()]:
            raise FormatError(
                f"The unit {unit!r} has a value in only one of {base!r} and {name!r}, so it cannot "
                "be paired. Leave it out, or pass paired=False if no unit had both."
            )
        samples = [gaps.to_numpy()]
    difference = float(_difference(*samples, axis=0))
    margin = _margin(level, *samples)
    return {
        "difference": difference,
        "difference_low": difference - margin,
        "difference_high": difference + margin,
        "p": math.nan if math.isnan(margin) else _by_permutation(samples, seed),
    }


def _difference(*samples: Floats, axis: int) -> Any:
    first, *rest = (sample.mean(axis) for sample in samples)
    return first - sum(rest)


def _by_permutation(samples: list[Floats], seed: int) -> float:
    """Two samples are dealt anew. One, of differences, has its signs tossed for."""
    from scipy import stats

    def size(*dealt: Floats, axis: int) -> Any:
        gap = np.abs(_difference(*dealt, axis=axis))
        if len(dealt) == 1:
            return gap
        # Over its standard error, or a small treatment that varies more is rejected too often.
        variance = sum(sample.var(axis, ddof=1) / sample.shape[axis] for sample in dealt)
        return np.arctan2(gap, np.sqrt(variance))

    result = stats.permutation_test(
        samples,
        size,
        permutation_type="samples" if len(samples) == 1 else "independent",
        vectorized=True,
        n_resamples=_PERMUTATIONS,
        batch=max(1, 2_000_000 // sum(map(len, samples))),
        alternative="greater",
        rng=np.random.default_rng(seed),
    )
    return float(result.pvalue)
