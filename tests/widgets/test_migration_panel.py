import xarray as xr

import worldkit as wk
from tests.widgets.worlds import dataset_of, river
from worldkit import strategies
from worldkit.widgets import MigrationPanel


def residents(world, arena):
    return list(world.arenas[arena].players)[8:]


def test_players_chosen_by_arena_and_label_move_as_they_would_in_code(use):
    hands, expected = use(MigrationPanel(river())), river()
    hands.fill({"From": "middle", "With label": "greedy", "To": "lower"})
    assert "3 players middle-0, middle-1, middle-2" in hands.text
    hands.press("Move now")
    for number in range(3):
        expected.migrate_agent(f"middle-{number}", "lower")
    xr.testing.assert_identical(hands.world.run_rounds(9), expected.run_rounds(9))
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)
    assert "0 middle-2 middle lower" in hands.text


def test_players_are_chosen_by_wealth_and_shown_what_travels(use):
    world = river()
    for name, wealth in {"upper-0": 5, "upper-4": 10, "middle-1": 20, "middle-2": 21}.items():
        world.players[name].update(wealth=wealth)
    hands = use(MigrationPanel(world))
    hands.fill({"Wealth at least": 10, "Wealth at most": 20, "To": "lower"})
    assert (
        "Travels wealth of 30, strategy, memory Stays signed pacts, inbox, reputation" in hands.text
    )
    hands.press("Move now")
    assert residents(world, "lower") == ["upper-4", "middle-1"]


def test_a_portable_reputation_is_shown_to_travel(use):
    world = wk.World(portable_reputation=True)
    world.add_arena(wk.Arena("empty"))
    world.add_arena(wk.Arena("lake")).add_player(strategies.constant(1))
    assert "memory, reputation (mean 1) and 0 offences Stays" in use(MigrationPanel(world)).text


def test_a_move_can_wait_for_a_later_round(use):
    hands = use(MigrationPanel(river()))
    hands.fill({"Who": "lower-3", "To": "middle", "in round": 4})
    hands.press("Schedule")
    hands.fill({"in round": 0})
    hands.press("Schedule", refused="at=0")
    assert hands.world.scheduled == ((4, wk.Migrate("lower-3", "middle")),)


def test_a_click_chooses_and_a_drop_moves(use):
    hands = use(MigrationPanel(river()))
    hands.gesture("select", kind="player", id="upper-2")
    assert [hands.shown(each) for each in ("From", "Who", "To")] == ["upper", "upper-2", "middle"]
    hands.gesture("move", player="upper-5", to="lower")
    assert residents(hands.world, "lower") == ["upper-5"]


def test_if_the_last_of_a_party_is_refused_nobody_moves(use):
    world = river()
    world.arenas["lower"].update(max_players=10)
    hands = use(MigrationPanel(world))
    hands.fill({"From": "upper", "To": "lower"})
    hands.press("Move now", refused="full")
    assert residents(world, "lower") == []
    assert world.events().empty


def test_a_choice_of_nobody_or_a_mistyped_wealth_is_refused(use):
    hands = use(MigrationPanel(river()))
    hands.fill({"Wealth at least": 1})
    hands.press("Move now", refused="Nobody outside 'upper' matches")
    hands.fill({"Wealth at least": "lots"})
    hands.press("Move now", refused="needs a number")


def test_with_thousands_of_players_the_map_has_counts_and_no_dots(use):
    world = river()
    world.arenas["upper"].add_players(strategies.constant(0.01), 6000, label="crowd")
    hands = use(MigrationPanel(world))
    upper = hands.scene["arenas"][0]
    assert (upper["players"], upper["count"]) == (None, 6008)
    assert [group["count"] for group in upper["groups"]] == [3, 5, 6000]
    hands.fill({"To": "lower"})
    hands.press("Move now", refused="at most 5,000")
