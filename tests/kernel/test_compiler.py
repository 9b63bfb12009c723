"""The compiler of users' functions against Python itself, with no world in between."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numba
import pytest

from tests.cells import Notebook
from worldkit.kernel.compiler.pipelines import LikePython
from worldkit.kernel.compiler.stops import COMPILED_ONLY, take_stop
from worldkit.user_code.helpers import Copier

WHOLE = [0, 1, -1, 2, -3, 62, 63, 64, 70, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)]
SMALL = [0, 1, -1, 2, -3, 7, 33, 34, 40, 62, 63, 64, 70]
FLOATS = [0.0, 1.0, -1.0, 0.5, -2.5, 800.0, 1e19, 1e308, math.inf, -math.inf, math.nan]


def both(body, above=""):
    """The function as Python, and compiled. Its body begins on line 2."""
    function = Notebook(above, f"def f(a, b):\n    {body}").f
    return function, numba.njit(Copier().function(function), pipeline_class=LikePython)


def outcome(function, *args):
    try:
        answer = function(*args)
    except (ArithmeticError, ValueError):
        return "raised"
    return "raised" if isinstance(answer, complex) else "nan" if answer != answer else answer


@pytest.mark.parametrize(
    ("expression", "firsts", "seconds"),
    [
        *((f"a {sign} b", WHOLE, WHOLE) for sign in ("+", "-", "*", "//", ">>")),
        ("a << b", WHOLE, SMALL),
        ("abs(a) if b else -a", WHOLE, [0, 1]),
        ("sum([a, b, b])", WHOLE[:-2], [0, -3, 2**60, 3 * 2**61]),
        ("int(a) if b else math.floor(a)", FLOATS, [0, 1]),
        ("round(a) if b else math.ceil(a)", FLOATS, [0, 1]),
    ],
)
def test_a_whole_number_is_right_whenever_it_fits_and_stops_otherwise(expression, firsts, seconds):
    python, compiled = both(f"return {expression}")
    for args in product(firsts, seconds):
        expected = outcome(python, *args)
        if expected != "raised" and not -(2**63) <= expected < 2**63:
            expected = "raised"
        assert outcome(compiled, *args) == expected, args


@pytest.mark.parametrize(
    "expression",
    [
        "a ** b % 7",
        "int(a ** b) % 7",
        "(a ** b + 1) - a ** b",
        "a ** b == a ** b + 1",
        "third(a ** b)",
    ],
)
def test_a_power_never_loses_a_digit_that_is_looked_at(expression):
    python, compiled = both(f"return {expression}", "third = numba.njit(lambda n: n % 3)")
    for base, exponent in product([2, 3, -3], [0, 1, 7, 33, 34, 39, 40, 64, 70]):
        answer = outcome(compiled, base, exponent)
        if answer == "raised":
            assert abs(base**exponent) > 2**53
            assert take_stop().problem in COMPILED_ONLY
        else:
            assert answer == outcome(python, base, exponent)


@pytest.mark.parametrize(
    "expression",
    [
        "math.sqrt(a) if b else math.log(a)",
        "math.exp(a) if b else math.sinh(a)",
        "math.acos(a) if b else math.sin(a)",
        "math.log1p(a) if b else math.atanh(a)",
        "math.pow(a, b)",
        "a ** b",
        "a / b",
        "max(a, b)",
        "min(a, b)",
    ],
)
def test_floats_raise_exactly_where_python_does(expression):
    python, compiled = both(f"return {expression}")
    for args in product(FLOATS, FLOATS):
        expected = outcome(python, *args)
        if isinstance(expected, float):
            expected = pytest.approx(expected, rel=1e-14)
        assert outcome(compiled, *args) == expected, args


def test_an_except_catches_what_python_would_raise_and_nothing_else():
    body = """try:
        return math.sqrt(a) + doubled(b) + b * 3
    except Exception:
        return -1.0"""
    _, compiled = both(body, "doubled = numba.njit(lambda n: n * 2)")
    assert compiled(4.0, 1) == 7
    assert compiled(-4.0, 1) == -1
    for large in (2**62, 2**62 - 1):
        with pytest.raises(OverflowError, match="too large"):
            compiled(4.0, large)


def test_a_function_that_is_passed_on_is_checked_too():
    _, compiled = both(
        "return call(lambda x: math.sqrt(x), a)", "call = numba.njit(lambda f, x: f(x))"
    )
    assert compiled(4.0, 0) == 2
    with pytest.raises(ValueError, match="math domain error"):
        compiled(-4.0, 0)


@pytest.mark.parametrize("mark", ["numba.njit", "numba.njit(inline='always')"])
def test_a_stop_is_noted_at_the_helpers_own_line(mark):
    above = f"@{mark}\ndef helper(a, b):\n    a = 2 ** a\n    return a / b"
    _, compiled = both("return helper(a, b)", above)
    assert compiled(-1, 2) == 0.25
    with pytest.raises(ZeroDivisionError):
        compiled(1, 0)
    assert take_stop().line == 4
    assert take_stop() is None


def test_each_thread_has_its_own_stop():
    _, compiled = both("return math.log(a) if b else math.exp(a)")

    def problem_of(*args):
        assert take_stop() is None
        assert outcome(compiled, *args) == "raised"
        return take_stop().problem

    assert outcome(compiled, 0.0, 1) == "raised"
    with ThreadPoolExecutor(1) as other:
        assert other.submit(problem_of, 800.0, 0).result() == "range"
    assert take_stop().problem == "domain"
