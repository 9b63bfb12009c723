import itertools
import sys

import pytest

from tests.worlds import busy_river


def interrupted(action, at):
    """Run `action` with Ctrl-C at its `at`-th call in NumPy. Say if it struck and was felt."""
    calls = itertools.count()

    def strike(frame, event, argument):
        if event == "call" and "numpy" in frame.f_code.co_filename and next(calls) == at:
            raise KeyboardInterrupt

    sys.setprofile(strike)
    try:
        action()
    except KeyboardInterrupt:
        return True, True
    finally:
        sys.setprofile(None)
    return next(calls) > at, False


@pytest.mark.parametrize("at", range(0, 60, 5))
def test_ctrl_c_is_not_lost_inside_numpy_while_a_run_is_laid_out(at):
    expected, world = busy_river().run_rounds(3), busy_river()
    struck, felt = interrupted(world.tick, at)
    assert struck
    assert felt
    assert world.run_rounds(3 - world.global_clock).identical(expected)
