"""Call the rules that run at the end of the round, the built-in meta-agents among them.

This is a part of its own, so that a world with only such rules does without the staged turn.
"""

from typing import Any

from worldkit.kernel.calls import compile_part
from worldkit.kernel.compiler.pointers import call, open_tables
from worldkit.kernel.directory import AT_END, MATCHING_BY_RULE
from worldkit.kernel.round import FAILED, PAUSED
from worldkit.kernel.staged.rules import call_rule, count_offences


def _govern(address: int, only: int, _: int, __: int) -> int:
    """Call them all, or if `only` is not -1 that row of `rule_calls`.

    Their orders wait in the queue, so that all who govern see the same world. Only seating and
    adopting are done at once.
    """
    t = open_tables(address)
    job = t.job
    count_offences(t)
    # By now the arenas have counted this round's turn.
    for turn in t.turns if job.staged_part else t.turns[:0]:
        turn.played = 0
    job.first_order = job.given
    for row in range(len(t.rule_calls)):
        is_due = t.rule_calls[row].point == AT_END if only < 0 else row == only
        first = job.given
        if is_due and not call_rule(t, row):
            return FAILED
        if job.matching and job.given > first:
            if call(job.matching, t, MATCHING_BY_RULE, first, row):
                return FAILED
            count_offences(t)
    job.postponed += job.given - job.first_order
    return PAUSED


def entry_point() -> Any:
    return compile_part(_govern, "governing")
