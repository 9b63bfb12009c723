"""The data behind the three pages. Each has only what its reader may know."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from worldkit import core as wk
from worldkit._support.words import count, number
from worldkit.interop.classroom.lesson import Lesson
from worldkit.interop.classroom.record import Entered, Student
from worldkit.interop.classroom.shocks import shock_in_words
from worldkit.plain_words.names import ShownNames

Page = dict[str, Any]
MAX_POINTS = 500


def _common(lesson: Lesson) -> Page:
    return {
        "version": lesson.version,
        "name": lesson.opening.name,
        "phase": lesson.phase,
        "step": lesson.screens.step,
        "round": lesson.screens.round,
        "lastRound": lesson.game.last_round,
        "secondsLeft": lesson.seconds_left,
    }


def _is_for(lesson: Lesson, me: Student, message: wk.Message) -> bool:
    """A seat's messages may be to or from somebody who had it earlier."""
    if message.sender is None:
        return True
    steps = lesson.game.steps_in.get(message.round, [])
    decisions = (lesson.decisions.get((step, message.sender)) for step in steps)
    spoken = [entered for entered in decisions if entered and _has_said(entered, message)]
    if message.sender == me.player:
        return any(entered.student == me.number for entered in spoken)
    if not spoken:
        # It is from an agent outside the seats, and only its round is known.
        return not steps or me.joined < steps[0]
    if message.recipient:
        return any(me.number in entered.readers for entered in spoken)
    return any(me.joined <= entered.step for entered in spoken)


def _has_said(entered: Entered, message: wk.Message) -> bool:
    if message.recipient:
        return entered.whispers.get(message.recipient) == message.text
    return (entered.answer or {}).get("say") == message.text


def _with_nicknames(lesson: Lesson, names: ShownNames) -> Callable[[str], str]:
    """Gives what is on the screen for one of the `names` of this round or the last."""
    seated = lesson.students.seated if lesson.settings["shows"] == "names" else {}
    rounds = lesson.screens.round - 1, lesson.screens.round
    nicknames = {names.of(seat, at): it.nickname for seat, it in seated.items() for at in rounds}
    return lambda name: f"{nicknames[name]} ({name})" if name in nicknames else name


def student_page(lesson: Lesson, me: Student) -> Page:
    screens = lesson.screens
    player = me.player
    names = lesson.names_for(player)
    page = _common(lesson) | screens.seats[player].page(
        player,
        screens.round,
        shows_choices=lesson.settings["shows"] != "nothing",
        names=names,
        called=_with_nicknames(lesson, names),
        may_read=partial(_is_for, lesson, me),
    )
    if lesson.phase == "over":
        page["result"] = _result(lesson, me)
    quiz = lesson.quiz_for(me) if lesson.phase != "over" else []
    if quiz:
        page["question"] = None
    last = lesson.decisions.get((screens.step - 1, player))
    sittings = lesson.game.sittings.get(screens.step, {})
    arenas = screens.homes | {seat: sitting.arena for seat, sitting in sittings.items()}
    return page | {
        "seat": names.of(player, screens.round),
        "nickname": me.nickname,
        "muted": me.muted,
        "answered": lesson.has_answered(player),
        "sent": sent_in_words(lesson, me),
        "isPlaying": player in screens.playing,
        "missed": bool(last and last.stand_in and last.student == me.number),
        "instructions": lesson.experiment.instructions_in(
            arenas.get(player, lesson.first_arenas[player]), lesson.first_arenas[player]
        ),
        "quiz": [{"question": each.question, "options": each.options} for each in quiz],
        "pay": _pay(lesson, me),
    }


def sent_in_words(lesson: Lesson, me: Student) -> str:
    """Their answer to the step that is open, in words."""
    entered = lesson.decisions.get((lesson.screens.step, me.player))
    if entered is None or entered.stand_in:
        return ""
    if entered.student != me.number:
        return "This seat had answered before you came."
    if (question := lesson.screens.questions.get(me.player)) is None:
        return ""
    names = lesson.names_for(me.player)
    called = _with_nicknames(lesson, names)
    words = question.in_words(entered.answer or {}, lambda to: called(names.of(to, entered.round)))
    return f"Your answer is saved. {words}"


def _pay(lesson: Lesson, me: Student) -> str:
    if (pay := lesson.experiment.pay) is None:
        return ""
    owed = pay.money(pay.owed(lesson.gain_of(me)))
    fee = f"{pay.money(pay.fee)} for coming, and " if pay.fee else ""
    terms = f"That is {fee}{pay.money(pay.rate)} for each unit that you gain."
    return f"Your payment{'' if lesson.phase == 'over' else ' so far'}: {owed}. {terms}"


def _result(lesson: Lesson, me: Student) -> str:
    gains = lesson.screens.gains
    homes = lesson.screens.homes
    text = f"You gained {number(lesson.gain_of(me))}."
    here = (seat for seat, home in homes.items() if home == homes.get(me.player))
    others = [gains[seat] for seat in here if seat != me.player]
    if others and lesson.settings["shows"] != "nothing":
        text += (
            f" The other seats where you are gained {number(float(np.mean(others)))} on average."
        )
    return text


def _stages(lesson: Lesson) -> list[str]:
    return sorted({question.stage for question in lesson.screens.questions.values()})


def projector_page(lesson: Lesson) -> Page:
    """It has no names, nor a stage that only one treatment may have."""
    dataset = lesson.screens.dataset.isel(round=slice(-MAX_POINTS, None))
    has_stock = bool(dataset["total_stock"].max() > 0)
    drawn = dataset["total_stock" if has_stock else "total_wealth"]
    return _common(lesson) | {
        "code": _spaced(lesson.settings["code"]),
        "open": lesson.settings["open"],
        "stages": [] if lesson.experiment.has_treatments else _stages(lesson),
        "joined": len(lesson.students.seated),
        "seats": len(lesson.screens.seats),
        "deciding": len(lesson.awaited()),
        "chart": {
            "title": "Total stock" if has_stock else "Total wealth",
            "rounds": dataset["round"].values.tolist(),
            "values": np.nan_to_num(drawn.values).tolist(),
        },
    }


def _doing(lesson: Lesson, student: Student) -> str:
    if student.removed is not None:
        return "removed"
    if lesson.quiz_for(student):
        tries = len(lesson.attempts.get(student.number, ()))
        return f"in the quiz, after {count(tries, 'attempt')}" if tries else "in the quiz"
    if lesson.phase == "lobby":
        return "ready"
    if lesson.phase == "over" or student.player not in lesson.screens.questions:
        return ""
    return "decided" if lesson.has_answered(student.player) else "deciding"


def _student_row(lesson: Lesson, student: Student) -> Page:
    pay = lesson.experiment.pay
    gain = lesson.gain_of(student)
    return {
        "student": student.number,
        "seat": student.player,
        "nickname": student.nickname,
        "muted": student.muted,
        "removed": student.removed is not None,
        "claim": _spaced(student.claim),
        "doing": _doing(lesson, student),
        "gain": number(gain),
        "payment": pay.money(pay.owed(gain)) if pay else "",
    }


def teacher_page(lesson: Lesson) -> Page:
    everybody = sorted(lesson.students.everybody.values(), key=lambda each: each.number)
    return projector_page(lesson) | {
        "students": [_student_row(lesson, student) for student in everybody],
        "stages": _stages(lesson),
        "inQuiz": sum(bool(lesson.quiz_for(each)) for each in lesson.students.seated.values()),
        "hasQuiz": bool(lesson.experiment.quiz),
        "hasPay": lesson.experiment.pay is not None,
        "shows": lesson.settings["shows"],
        "projector": lesson.settings["projector"],
        "file": str(lesson.record.path),
        "shocks": [shock_in_words(each) for each in lesson.settings["shocks"]],
        "problems": list(filter(None, [lesson.game.problem, lesson.unsaved, *lesson.game.refused])),
    }


def _spaced(code: str) -> str:
    return " ".join(textwrap.wrap(code, 3))
