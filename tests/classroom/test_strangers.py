"""Strangers cannot tell that they have met, and what they send still reaches the right person."""

import pytest

import worldkit as wk
from tests.classroom.people import Pupil, Teacher
from tests.games.strangers import pair_dealt_again


def started(host, every):
    room = host(pair_dealt_again(every=every), rounds=3)
    pupils = Pupil(room.url, "Ada"), Pupil(room.url, "Ben")
    teacher = Teacher(room.teacher_url)
    teacher.steer(phase="playing")
    return room, teacher, *pupils


@pytest.mark.parametrize(("every", "deals"), [(1, 3), (2, 2)])
def test_a_partner_who_is_met_again_has_a_new_number(host, every, deals):
    room, _, ada, ben = started(host, every)
    known_as = []
    ada_was = None
    for turn in range(3):
        page = ada.page(2 * turn)
        (partner,) = page["others"]
        name = partner["seat"]
        assert name == ben.page(2 * turn)["seat"]
        assert "lab-" not in str(page)
        assert (partner["choice"] is None) == (name not in known_as)
        if known_as:
            assert page["news"][0]["choices"] == [[known_as[-1], "7"]]
            assert {message["from"] for message in page["inbox"] if not message["mine"]} == {
                known_as[-1]
            }
            whispers = [it["from"] for it in ben.page()["inbox"] if it["text"] == "psst"]
            assert whispers == [ada_was]
        ada_was = page["seat"]
        if known_as and name not in known_as:
            assert ada.play(2 * turn, 5, whisper={known_as[-1]: "late"}).status_code == 422
        known_as.append(name)
        assert name in ada.play(2 * turn, 5, whisper={name: "psst"}).text
        ben.play(2 * turn, 7)
        assert ada.page(2 * turn + 1)["others"][0]["choice"] == "7"
        ada.play(2 * turn + 1, {name: 2})
        ben.play(2 * turn + 1, {}, say="ouch")
    ada.page(9)
    assert len(set(known_as)) == deals
    assert (
        room.decisions.query("player == 'lab-0'").aimed.dropna().tolist() == ['{"lab-1": 2.0}'] * 3
    )


def test_a_teacher_can_still_show_nicknames(host):
    _, teacher, ada, ben = started(host, 1)
    teacher.steer(shows="names")
    assert ada.page()["others"][0]["name"] == f"Ben ({ben.page()['seat']})"


def test_partners_beside_strangers_keep_their_names(host):
    world = pair_dealt_again(among=["lab"])
    world.add_arena(wk.Arena("club")).add_players(wk.strategies.constant(1), 2)
    page = Pupil(host(world, players=["club-0"]).url, "Ada").page()
    assert [other["name"] for other in page["others"]] == ["club-1"]
