"""Forms, notices, charts and the feed tell the truth, and an action does only what was asked."""

import numpy as np
import pytest

import worldkit as wk
from tests.widgets.worlds import river
from worldkit import strategies
from worldkit.widgets import Studio
from worldkit.widgets.drawing import notice
from worldkit.widgets.drawing.views import MapView


@pytest.fixture
def hands(use):
    return use(Studio(river()))


def test_a_second_press_of_move_does_not_fall_back_on_everybody(hands):
    hands.tab("Move")
    hands.fill({"From": "upper", "Who": "upper-2", "To": "lower"})
    hands.press("Move now")
    hands.press("Move now", refused="no longer there")
    assert (hands.shown("Who"), len(hands.world.arenas["upper"].players)) == ("upper-2 (gone)", 7)


def test_what_was_typed_for_one_link_cannot_reach_the_next(hands):
    hands.gesture("select", kind="link", id="upper->middle")
    late = hands.control("Rate (0 to 1)")
    hands.gesture("select", kind="link", id="middle->lower")
    late.value = "0.9"
    assert hands.world.links["middle->lower"].rate == 0.05


def test_a_scheduled_party_is_listed_moves_whole_or_not_at_all_and_is_cancelled_at_once(hands):
    hands.world.arenas["lower"].update(max_players=10)
    hands.tab("Move")
    hands.fill({"From": "middle", "To": "lower"})
    for at in (1, 5):
        hands.fill({"in round": at})
        hands.press("Schedule")
    hands.press("Step")
    assert len(hands.world.arenas["middle"].players) == 8
    assert hands.options("Scheduled") == ["Round 5: Move a player (a party of 8, to lower)"]
    hands.press("Unschedule")
    assert hands.world.scheduled == ()


def test_a_refusal_outlasts_frames_and_clicks_until_it_is_put_right(hands, monkeypatch):
    monkeypatch.setattr(notice, "READING_SECONDS", 1e9)
    hands.fill({"Growth": "fast"}, refused="needs a number")
    for button in ("Step", "Reset"):
        hands.press(button)
        assert "needs a number" in hands.text
    hands.fill({"Growth": 0.3})
    assert "needs a number" not in hands.text
    hands.fill({"Growth": ""}, refused="Fill in")
    assert hands.shown("Growth") == "0.3"
    hands.press("Dismiss")
    assert "Fill in" not in hands.text


def test_an_engine_that_is_not_applied_says_so_and_gives_way_to_the_next_edit(hands):
    hands.fill({"Engine": "gordon_schaefer"}, refused="Fill in")
    assert "Not applied" in hands.text
    hands.fill({"Max turns": 50})
    assert (hands.shown("Engine"), "Not applied" in hands.text) == ("logistic", False)


def test_undoing_a_change_of_engine_brings_its_fields_back(hands):
    hands.fill({"Engine": "geometric"})
    hands.press("Undo")
    assert (hands.shown("Growth"), "Factor" in hands.labels) == ("0.4", False)


def test_two_groups_with_one_label_are_edited_apart(hands):
    hands.world.arenas["upper"].add_players(strategies.share(0.3), 2, label="greedy")
    hands.fill({"Edit": "Players", "Which": "greedy in upper: share(fraction=0.3)"})
    assert (hands.shown("How many"), hands.shown("Fraction")) == ("2", "0.3")
    hands.fill({"Fraction": 0.4})
    held = [hands.world.players[name].strategy for name in ("upper-0", "upper-9")]
    assert held == [strategies.share(0.1), strategies.share(0.4)]


def test_newcomers_get_their_groups_wealth_and_pacts(hands):
    upper = hands.world.arenas["upper"]
    pact = upper.add_pact(3, members=upper.add_players(strategies.constant(1), 2, wealth=7))
    hands.fill({"Edit": "Players", "Which": "constant in upper", "How many": 3})
    assert [each.wealth for each in pact.members] == [7, 7, 7]
    hands.add("Players", "group", {"How many": 0}, refused="1 or more")


def test_signatories_and_parties_are_seen_and_changed(hands):
    hands.world.arenas["upper"].add_pact(3, members=["upper-0"])
    hands.world.add_treaty(["upper", "lower"], max_harvest=9, name="accord")
    hands.fill({"Edit": "Pacts", "Add a signatory": "upper-4", "Drop a signatory": "upper-0"})
    assert "Signatories: upper-4." in hands.text
    hands.fill({"Edit": "Treaties", "Drop a party": "upper"}, refused="two or more")
    hands.fill({"Add a party": "middle", "Drop a party": "upper"})
    assert "Parties: lower, middle." in hands.text
    assert hands.world.treaties["accord"].max_harvest == 9


def test_removing_an_arena_says_what_went_with_it(hands):
    hands.world.add_treaty(["upper", "lower"], max_harvest=9)
    hands.press("Remove")
    assert hands.notice == "Removed arena upper, with 8 players, 1 link, 1 route, 1 treaty."


def test_a_long_chart_keeps_a_brief_drought_and_the_first_marks(hands):
    for at in range(7, 5000, 20):
        hands.world.schedule(wk.Transfer("upper-0", 1), at=at)
    hands.world.schedule(wk.SetStock("middle", 1), at=2503)
    hands.run(5000)
    drawn = hands.figure["charts"][0]["lines"][1]["y"]
    assert min(drawn) == hands.panel.dataset.arena_stock.sel(arena="middle").min()
    assert hands.figure["marks"][0]["round"] <= 7


def test_the_feed_counts_moves_and_never_loses_a_collapse(hands):
    hands.world.add_arena(wk.Arena("pond", collapse_below=20)).add_player(strategies.constant(90))
    hands.world.add_route("lower", "upper", probability=0.2, when="always")
    hands.run(200)
    hands.tab("Feed")
    assert "pond collapsed, with a stock" in hands.text
    assert hands.html.count("<tr") < 10


def test_a_stock_past_capacity_is_told_as_it_is_and_the_chart_shows_it_at_once(hands):
    hands.run(5)
    hands.tab("Perturb")
    hands.fill({"Perturbation": "Set a stock", "New stock": 5000})
    hands.press("Apply now")
    assert "now 800, which is all that it holds" in hands.notice
    assert hands.figure["charts"][0]["lines"][0]["y"][-1] == hands.scene["arenas"][0]["stock"]
    hands.tab("Feed")
    assert "The stock of upper was set to 800" in hands.text


def test_any_recorded_variable_can_be_charted(hands):
    hands.world.track("double", lambda world: 2 * world.global_clock)
    hands.run(3)
    for name in hands.options("Also chart")[1:]:
        hands.fill({"Also chart": name})
        chart, recorded = hands.figure["charts"][-1], hands.panel.dataset[name].values
        drawn = np.array([line["y"] for line in chart["lines"]], float).T.ravel()
        np.testing.assert_array_equal(drawn, recorded.ravel())


def test_a_missing_file_is_told_in_plain_words(hands, tmp_path):
    hands.tab("World")
    hands.fill({"Scenario file": tmp_path / "no" / "a.toml"})
    for button in ("Open file", "Save file"):
        hands.press(button, refused="no")
        assert "Errno" not in hands.notice


def test_a_view_that_never_appeared_is_replaced_by_one_that_works(hands):
    dead = hands.find(MapView)
    hands.panel._revive()
    assert hands.find(MapView) is not dead
    hands.gesture("select", kind="arena", id="lower")
    alive = hands.find(MapView)
    hands.panel._revive()
    assert (hands.find(MapView), alive.scene, alive.selected) == (
        alive,
        dead.scene,
        ["arena", "lower"],
    )


def test_a_fields_help_is_what_the_docstring_says(hands):
    told = hands.control("Noise").tooltip
    assert told.startswith("The standard deviation")
    assert told in " ".join(wk.engines.logistic.__doc__.split())
