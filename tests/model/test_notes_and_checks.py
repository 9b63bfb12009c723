import math

import pytest

import worldkit as wk


class Always:
    def __init__(self, answer):
        self.answer = answer

    def decide(self, view):
        return self.answer


def lake_with(answer):
    world = wk.World()
    lake = world.add_arena(wk.Arena("lake"))
    world.add_arena(wk.Arena("marsh")).add_player(wk.strategies.constant(1), name="far")
    lake.add_player(Always(answer), name="near")
    lake.add_pact(5, name="law")
    lake.add_pact(4, members=[], name="club")
    return world


def test_a_note_is_an_event_of_its_round_and_no_message():
    world = lake_with(wk.Decision(3, note="low water"))
    world.tick()
    assert world.tick().events == ((2, "note", "lake", "near", None, 3.0, "low water"),)
    assert world.messages().empty


def test_a_failed_round_takes_its_notes_back():
    world = lake_with(wk.Decision(3, note="low water"))
    world.arenas["lake"].add_player(Always(-1))
    with pytest.raises(wk.RoundError):
        world.tick()
    assert world.events().empty


@pytest.mark.parametrize(
    "answer",
    [
        -1,
        math.nan,
        10**400,
        "3",
        wk.Decision(math.inf),
        wk.Decision(10**400, note="much"),
        wk.Decision(1, say=3),
        wk.Decision(1, note=3),
        wk.Decision(1, whisper="far"),
        wk.Decision(1, whisper=("nobody", "hello")),
        wk.Decision(1, whisper={"far": 3}),
        wk.Decision(1, sign="law"),
        wk.Decision(1, leave="guild"),
        wk.Decision(1, move_to="sea"),
    ],
)
def test_check_refuses_what_would_fail_the_round(answer):
    world = lake_with(answer)
    with pytest.raises(wk.WorldkitError):
        world.views()["near"].check(answer)
    with pytest.raises(wk.RoundError):
        world.tick()


def test_check_passes_what_a_round_accepts_and_carries_out_none_of_it():
    answer = wk.Decision(2, say="hi", whisper={"far": "ho"}, sign="club", move_to="marsh", note="n")
    world = lake_with(answer)
    world.views()["near"].check(answer)
    assert world.messages().empty
    assert not world.arenas["lake"].pacts["club"].members
    assert [event.kind for event in world.tick().events] == ["signed", "note", "refused"]
