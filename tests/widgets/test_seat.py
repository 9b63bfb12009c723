import pytest
import xarray as xr

import worldkit as wk
from tests.games.declared import fleet, optional
from tests.games.strangers import pair_dealt_again
from tests.widgets.worlds import Whimsical, dataset_of
from worldkit import engines, scenarios, strategies
from worldkit.widgets import Runner, Seat


def lake(you=None):
    world = wk.World("lake")
    arena = world.add_arena(wk.Arena("lake", engines.geometric(), collapse_below=10))
    arena.add_players(strategies.constant(10), 4, label="steady")
    arena.add_player(you or strategies.constant(1), name="ada", label="student")
    return world


def play(hands, action, **options):
    hands.fill({"Amount to take": action})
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
    assert "The stock fell to 0 and collapsed" in hands.text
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
    assert "You (to lake-0) Yes" in hands.text
    play(hands, 1)
    said = world.messages().query("sender == 'ada'")
    assert said[["kind", "text"]].values.tolist() == [["broadcast", "Hello"], ["private", "Yes"]]


def test_the_person_signs_breaks_and_leaves_a_pact_then_takes_a_route(use):
    world = lake()
    world.arenas["lake"].add_pact(4, members=[], fine=3, name="rule")
    world.add_route("lake", world.add_arena(wk.Arena("marsh")), probability=0)
    hands, runner = use(Seat(world, "ada")), use(Runner(world))
    assert "“rule” would bind you if you signed" in hands.text
    hands.fill({"Pact": "sign rule"})
    play(hands, 5)
    assert "“rule” binds you" in hands.text
    hands.fill({"Pact": "leave rule", "Move to": "marsh"})
    play(hands, 5)
    assert hands.notice.startswith("Amount to take: 5. You leave the pact “rule”")
    assert "You gained 2: +5 from the choices made, −3 in fines." in hands.text
    assert "caught breaking the pact “rule”, and fined 3. You moved to marsh." in hands.text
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
    assert "could not move to marsh, because you cannot pay the cost" in hands.text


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


def test_the_person_punishes_having_seen_what_each_neighbour_played(use):
    hands = use(Seat(world := scenarios.punishment(), "lab-0"))
    runner, own = use(Runner(world)), dict(world.players["lab-0"].stages)
    hands.fill({"Tokens to keep": 4})
    hands.press("Play stage")
    assert world.global_clock == 0
    hands.fill({"Points for lab-3, who chose 20": 11})
    hands.press("Play stage", refused="from 0 to 10")
    hands.fill({"Points for lab-3, who chose 20": 5})
    hands.press("Play stage")
    assert world.to_dataset().arena_punish_action[1] == pytest.approx(5 + 2 * 0.15 * 16)
    assert world.players["lab-0"].stages == own
    xr.testing.assert_identical(dataset_of(runner.panel.to_code()), world.to_dataset())


def test_the_person_votes_and_then_plays_under_the_result(use):
    world = lake()
    world.arenas["lake"].add_stage("vote", engines.vote(), before=True, every=2)
    hands = use(Seat(world, "ada"))
    hands.fill({"Your vote": 3})
    hands.press("Play stage")
    assert "The limit is now 3." in hands.text
    assert "Actions are capped at 3." in hands.text
    hands.fill({"Amount to take": 3})
    hands.press("Play stage")
    assert "Stage: main" in hands.text
    assert world.to_dataset().total_harvest[1] == 15


def test_other_agents_are_asked_once_and_what_was_shown_is_what_happened(use):
    world = lake()
    world.arenas["lake"].add_stage("punish", engines.punishment())
    world.players["lake-0"].update(strategy=Whimsical())
    hands = use(Seat(world, "ada"))
    hands.fill({"Amount to take": 0})
    hands.press("Play stage")
    (label,) = (each for each in hands.labels if "lake-0" in each)
    hands.press("Play stage")
    assert label == f"Points for lake-0, who chose {world.players['lake-0'].wealth:g}"


def test_a_cell_that_plays_in_mid_turn_starts_the_persons_round_again(use):
    hands = use(Seat(world := scenarios.punishment(), "lab-0"))
    hands.fill({"Tokens to keep": 4})
    hands.press("Play stage")
    world.tick()
    hands.panel.refresh()
    assert "Stage: main" in hands.text


def test_the_rules_give_the_next_fine_and_every_price(use):
    world = lake()
    arena = world.arenas["lake"]
    arena.update(limit=9)
    arena.add_pact(4, fine=3, escalation=2, fee=0.5)
    world.add_route(arena, world.add_arena(wk.Arena("marsh")), probability=0, cost=7)
    world.add_meta_agent(wk.governance.Moratorium(below=1, reopen=1))
    world.arenas["lake"].update(engine=engines.logistic())
    hands = use(Seat(world, "ada"))
    play(hands, 5)
    for words in ("next fine is 6", "fee is 0.5", "marsh for 7", "capped at 9", "is in force"):
        assert words in hands.text


def test_the_mean_is_of_those_who_played_even_if_some_then_moved(use):
    world = wk.World()
    world.add_arena(wk.Arena("lake")).add_players(strategies.constant(2), 2)
    world.add_arena(wk.Arena("marsh")).add_players(strategies.constant(2), 2)
    world.schedule(wk.Migrate(["marsh-0", "marsh-1"], "lake"), at=2)
    hands = use(Seat(world, "lake-0"))
    for _ in range(3):
        play(hands, 2)
    assert hands.figure["charts"][1]["lines"][1]["y"] == [None, 2, 2, 2]


@pytest.mark.parametrize("rounds", [None, 1, 3])
def test_a_finished_game_stays_as_it_ended_when_a_cell_plays_on(use, rounds):
    hands = use(Seat(world := lake(), "ada", rounds=rounds))
    play(hands, 2)
    if rounds is None:
        hands.press("End the game")
    world.run_rounds(5)
    hands.panel.refresh()
    assert f"You gained {4 if rounds == 3 else 2}," in hands.text
    assert "Play round" not in hands.labels


def test_a_whisper_is_not_broadcast_when_its_recipient_has_moved_away(use):
    hands = use(Seat(world := lake(), "ada"))
    hands.fill({"Speak to": "lake-0", "Say": "Between us"})
    world.migrate_agent("lake-0", world.add_arena(wk.Arena("marsh")))
    play(hands, 1, refused="no longer there")
    assert (hands.shown("Speak to"), len(world.messages())) == ("lake-0 (gone)", 0)


def test_a_person_who_moves_keeps_their_strategy_for_a_stage_that_they_left_behind(use):
    world = scenarios.punishment()
    world.add_route("lab", world.add_arena(wk.Arena("marsh")), probability=0)
    hands, own = use(Seat(world, "lab-0")), dict(world.players["lab-0"].stages)
    hands.fill({"Tokens to keep": 4, "Move to": "marsh"})
    hands.press("Play stage")
    hands.press("Play stage")
    assert (world.players["lab-0"].arena.name, world.players["lab-0"].stages) == ("marsh", own)


def test_gains_that_read_alike_rank_alike(use):
    hands = use(Seat(lake(), "ada", rounds=1))
    play(hands, 9.99999)
    assert "You came number 1 of 5 You gained 10," in hands.text


def test_chance_does_not_move_the_person_and_a_pending_move_can_be_taken_back(use):
    world = lake()
    world.arenas["lake"].add_stage("chat", engines.talk(), before=True)
    world.add_route("lake", world.add_arena(wk.Arena("marsh")), probability=1, when="always")
    hands = use(Seat(world, "ada"))
    hands.fill({"Move to": "marsh"})
    hands.press("Play stage")
    assert "You will move to marsh at the end of this round." in hands.text
    assert hands.shown("Move to") == "marsh"
    hands.fill({"Amount to take": 1, "Move to": "stay here"})
    hands.press("Play stage")
    assert list(world.arenas["lake"].players) == ["ada"]


def test_the_form_follows_from_a_choice_and_from_several_fields(use):
    world = wk.World()
    sea = world.add_arena(wk.Arena("sea", fleet, limit=10 / 3))
    sea.add_stage("first", optional, before=True)
    sea.add_players(strategies.constant(0), 2)
    hands, runner = use(Seat(world, "sea-0")), use(Runner(world))
    hands.press("Play stage", refused="Choose something under 'Move'")
    hands.fill({"Move": "stay out"})
    hands.press("Play stage")
    assert "Effort may come to 3.333 at most." in hands.text
    hands.fill({"Gear": "net", "Effort, deep": 3.4, "Crew, watch 1": 2})
    hands.press("Play stage", refused="the limit is 3.333")
    hands.fill({"Effort, deep": 3.333})
    hands.press("Play stage")
    assert world.players["sea-0"].wealth == pytest.approx(1 + 3 * 3.333 - 2)
    assert "you chose gear: net; effort: bay 0, bank 0, deep 3.333;" in hands.text
    assert dataset_of(runner.panel.to_code()).total_wealth.equals(world.to_dataset().total_wealth)


def test_a_stranger_has_a_new_name_with_each_deal_and_is_punished_by_it(use):
    hands = use(Seat(pair_dealt_again(), "lab-0"))
    names = set()
    for _ in range(2):
        hands.fill({"Tokens to keep": 7})
        hands.press("Play stage")
        (label,) = (label for label in hands.labels if label.startswith("Points for"))
        names.add(label)
        hands.fill({label: 2})
        hands.press("Play stage")
        assert "lab-1" not in hands.text
    assert len(names) == 2
    gains = hands.panel.dataset.player_payoff[1:]
    assert (gains.sel(player="lab-0") - gains.sel(player="lab-1")).values == pytest.approx([4, 4])
