"""The values that an explorer's sliders can take, and where they start."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from worldkit.errors import InvalidValueError, LimitError

MAX_STOPS = 2_000


def stops_of(name: str, spec: Any, default: Any = None) -> list[Any]:
    """The values that a slider can take."""
    if _is_range(spec):
        if len(spec) == 2 and isinstance(default, float):
            spec = tuple(map(float, spec))
        stops = _range(name, *spec)
        # The explorer opens on the builder's own world, wherever the steps happen to fall.
        fits = _is_number(default) and stops[0] < default < stops[-1]
        return sorted({*stops, default}) if fits else stops
    if (
        isinstance(spec, str)
        or not isinstance(spec, Iterable)
        or not (stops := list(islice(spec, MAX_STOPS + 1)))
    ):
        raise InvalidValueError(
            f"The slider for {name!r} was given {spec!r}. Pass a list of values, or a tuple "
            "(low, high) or (low, high, step)."
        )
    _check_length(name, len(stops))
    return [each.item() if isinstance(each, np.generic) else each for each in stops]


def _is_range(spec: Any) -> bool:
    return isinstance(spec, tuple) and len(spec) in (2, 3) and all(map(_is_number, spec))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _range(name: str, low: float, high: float, step: float | None = None) -> list[Any]:
    if not (low < high and math.isfinite(high - low) and (step is None or 0 < step <= high - low)):
        raise InvalidValueError(
            f"The slider for {name!r} runs from {low} to {high}"
            f"{'' if step is None else f' in steps of {step}'}. A tuple is (low, high) or "
            "(low, high, step). To name the values one by one, pass a list."
        )
    whole = all(isinstance(each, Integral | None) for each in (low, high, step))
    has_step = step is not None
    if step is None:
        # A round step that gives from 20 to 200 stops.
        step = 10.0 ** math.floor(math.log10((high - low) / 20) + 1e-9)
        step = max(1, step) if whole else step
    length = math.floor((high - low) / step + 1e-9) + 1
    _check_length(name, length)
    stops = [float(f"{low + index * step:.12g}") for index in range(length)]
    stops = [0.0 if abs(each) < step * 1e-9 else each for each in stops]
    # With a step of the user's, an end that it does not reach is no value that they asked for.
    stops += [high] * (not has_step and high - stops[-1] > step * 1e-6)
    return [int(each) for each in stops] if whole else stops


def _check_length(name: str, length: int) -> None:
    if length > MAX_STOPS:
        raise LimitError(
            f"The slider for {name!r} would have more than {MAX_STOPS:,} values. Use a larger step."
        )


def typed_value(name: str, text: str, spec: Any, stops: list[Any]) -> Any:
    """What was typed beside a slider. A range takes numbers between its stops too."""
    captions = {caption(each): each for each in stops}
    if (text := text.strip()) in captions:
        return captions[text]
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if value in stops:
        return stops[stops.index(value)]
    if not _is_range(spec):
        raise InvalidValueError(f"{name} cannot be {text!r}. Choose one of the slider's values.")
    whole = all(isinstance(each, int) for each in stops)
    if not stops[0] <= value <= stops[-1] or (whole and not value.is_integer()):
        wanted = f"a {'whole ' * whole}number from {stops[0]:g} to {stops[-1]:g}"
        raise InvalidValueError(f"{name} cannot be {text!r}. Type {wanted}.")
    return int(value) if whole else value


def caption(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def start_of(stops: list[Any], default: Any, spec: Any = None) -> int:
    for place, each in enumerate(spec.values() if isinstance(spec, Mapping) else ()):
        if each is default or (type(each) is type(default) and np.array_equal(each, default)):
            return place
    if _is_number(default) and all(map(_is_number, stops)):
        return min(range(len(stops)), key=lambda index: abs(stops[index] - default))
    return stops.index(default) if default in stops else 0
