import pytest
import xarray as xr

import worldkit as wk
from tests.widgets.worlds import dataset_of
from worldkit import engines, strategies
from worldkit.widgets import Runner, Seat


def lake(you=None):
    world = wk.World("lake")
    arena = world.add_arena(wk.Arena("lake", engines.geometric(), collapse_below=10))
    arena.add_players(strategies.constant(10), 4, label="steady")
    arena.add_player(you or strategies.constant(1), name="ada", label="student")
    return world


def play(hands, action, **options):
    hands.fill({"Your action": action})
    hands.press("Play round", **options)


def test_a_game_equals_the_same_actions_in_code_and_ends_with_a_comparison(use):
    hands = use(Seat(lake(), "ada", rounds=3))
    for action in (10, 5, 20):
        assert "You came" not in hands.text
        play(hands, action)
    expected = lake(strategies.replay([10, 5, 20])).run_rounds(3)
    xr.testing.assert_equal(hands.panel.dataset, expected)
    assert "You came number 1 of 5 You gained 35, against a mean of 30" in hands.text
    assert "Play round" not in hands.labels


def test_a_collapse_ends_the_game(use):
    hands = use(Seat(lake(), "ada"))
    play(hands, 60)
    assert "the stock collapsed after 1 round" in hands.text
    assert "You gained 60, against a mean of 10" in hands.text


def test_the_game_can_be_ended_early_and_the_player_has_their_strategy_back(use):
    world = lake()
    hands = use(Seat(world, world.players["ada"]))
    play(hands, 2)
    hands.press("End the game")
    assert "You came number 5 of 5" in hands.text
    world.tick()
    assert world.players["ada"].wealth == 3


def test_the_person_speaks_whispers_and_reads_their_inbox(use):
    world = lake()
    world.arenas["lake"].send("lake-0", "ada", "<b>Ten each?</b>")
    hands = use(Seat(world, "ada"))
    hands.fill({"Say": "Hello"})
    play(hands, 1)
    assert "lake-0 (private) <b>Ten each?</b>" in hands.text
    hands.fill({"Speak to": "lake-0", "Say": "Yes"})
    play(hands, 1)
    play(hands, 1)
    said = world.messages().query("sender == 'ada'")
    assert said[["kind", "text"]].values.tolist() == [["broadcast", "Hello"], ["private", "Yes"]]


def test_the_person_signs_breaks_and_leaves_a_pact_then_takes_a_route(use):
    world = lake()
    world.arenas["lake"].add_pact(4, members=[], fine=3, name="rule")
    world.add_route("lake", world.add_arena(wk.Arena("marsh")), probability=0)
    hands, runner = use(Seat(world, "ada")), use(Runner(world))
    assert "rule 4 100% 3 no" in hands.text
    hands.fill({"Pact": "sign rule"})
    play(hands, 5)
    assert "rule 4 100% 3 yes" in hands.text
    hands.fill({"Pact": "leave rule", "Move to": "marsh"})
    play(hands, 5)
    assert hands.notice.startswith("You played 5 and gained 2.")
    assert "ada was caught breaking rule and fined 3." in hands.notice
    assert "You are ada in marsh" in hands.text
    xr.testing.assert_identical(dataset_of(runner.panel.to_code()), world.to_dataset())
    runner.rewind(1)
    assert "You are ada in lake round 2" in hands.text


def test_the_person_is_told_why_a_move_was_refused(use):
    world = lake()
    world.add_route("lake", world.add_arena(wk.Arena("marsh")), probability=0, cost=50)
    hands = use(Seat(world, "ada"))
    hands.fill({"Move to": "marsh"})
    play(hands, 5)
    assert "cannot pay the cost" in hands.notice


@pytest.mark.parametrize(
    ("typed", "reason"),
    [("", "Fill in"), ("-1", "0 or more"), ("inf", "0 or more"), ("a", "number")],
)
def test_a_bad_action_is_refused_and_no_round_is_played(use, typed, reason):
    hands = use(Seat(lake(), "ada"))
    play(hands, typed, refused=reason)
    assert hands.world.global_clock == 0


def test_a_player_who_has_been_removed_cannot_play(use):
    hands = use(Seat(lake(), "ada"))
    hands.world.arenas["lake"].remove_player("ada")
    hands.press("Play round", refused="you left the world")


def test_mistakes_in_the_arguments_are_raised_in_the_cell():
    with pytest.raises(wk.UnknownNameError, match="Did you mean 'ada'"):
        Seat(lake(), "adda")
    with pytest.raises(wk.InvalidValueError, match="rounds=0"):
        Seat(lake(), "ada", rounds=0)


def test_the_person_plays_the_main_stage_only(use):
    world = lake()
    world.arenas["lake"].add_stage("punish", engines.punishment())
    world.players["ada"].update(stages="all")
    hands = use(Seat(world, "ada"))
    play(hands, 5)
    assert hands.panel.dataset.arena_punish_action[1] == 4 * 1
