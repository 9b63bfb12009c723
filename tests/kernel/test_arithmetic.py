"""Compiled functions give Python's answer, or say that they have not."""

import pytest

import worldkit as wk
from tests.cells import Notebook
from tests.worlds import pond

pytestmark = pytest.mark.filterwarnings("error")


def actions(body, compiled=True, above=""):
    book = Notebook(above, f"def ask(me, arena, rng):\n    t = arena.turn\n    {body}")
    world, _ = pond(wk.strategy(book.ask, compiled=compiled)())
    return world.run_rounds(4).player_action[1:, 0].values.tolist()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return 8 * 2 ** (-t)", [8, 4, 2, 1]),
        ("return 8 * pow(2, -t)", [8, 4, 2, 1]),
        ("x = 2\n    x **= -t\n    return 8 * x", [8, 4, 2, 1]),
        ("return 10 ** (t + 18) / 1e18", [1, 10, 100, 1000]),
        ("return 2 ** t % 3", [1, 2, 1, 2]),
        ("return (1.0, 2.0, 3.0, 4.0, 5.0)[2 ** (t // 2)]", [2, 2, 3, 3]),
        ("return round(2.675 + t * 0, 2)", [2.67] * 4),
    ],
)
def test_compiled_arithmetic_is_pythons(body, expected):
    assert actions(body) == actions(body, compiled=False) == expected


def test_so_is_a_helpers():
    above = "halved = numba.njit(lambda t: 8 * 2 ** -t)"
    for compiled in (True, False):
        assert actions("return halved(t)", compiled, above) == [8, 4, 2, 1]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("return max(1.0, math.log(t))", "infinite or NaN"),
        ("return 1.0 if math.sqrt(t - 1.0) > 0 else 2.0", "infinite or NaN"),
        ("return min(1.0, math.exp(1000.0 * t))", "infinite or NaN"),
        ("return (t + 3) * 2**62 % 7", "does not fit in 64 bits"),
        ("return min(abs(int(1e30 * t)), 1) ** 2", "does not fit in 64 bits"),
        ("if t > 1:\n        x = 2.0\n    return x", "read before it has a value"),
    ],
)
def test_where_it_cannot_be_there_is_a_warning_with_the_line(body, problem):
    with pytest.warns(RuntimeWarning, match=rf"In ask, at line \d, .*{problem}"):
        actions(body)


def test_the_warning_comes_back_from_a_sweeps_threads():
    book = Notebook("@wk.strategy\ndef ask(me, arena, rng): return max(1, math.log(arena.turn))")
    with pytest.warns(RuntimeWarning, match="In ask, at line 2"):
        wk.sweep(lambda: pond(book.ask())[0], seeds=4, rounds=2, workers=2)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("mark", ["numba.njit", "numba.extending.register_jitable"])
def test_bounds_are_checked_in_helpers(mark, compiled):
    above = f"import numba.extending\n@{mark}\ndef peek(values, i):\n    return values[i]"
    with pytest.raises(wk.RoundError, match="IndexError"):
        actions("return 1.0 if peek(me.memory, t + 3) else 2.0", compiled, above)
