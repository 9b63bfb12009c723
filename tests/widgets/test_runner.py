import asyncio
import threading

import pytest
import xarray as xr

import worldkit as wk
from tests.widgets.hands import until
from tests.widgets.worlds import dataset_of, river
from worldkit.widgets import Runner
from worldkit.widgets.history import timeline


def test_steps_and_runs_equal_the_same_rounds_in_code(use):
    hands = use(Runner(river()))
    hands.press("Step")
    hands.run(30)
    expected = river().run_rounds(31)
    xr.testing.assert_identical(hands.panel.dataset, expected)
    stock, harvest, wealth, players = hands.figure["charts"]
    assert stock["lines"][1]["y"] == expected.arena_stock.sel(arena="middle").values.tolist()
    assert harvest["lines"][0]["y"][-1] == expected.arena_harvest[-1, 0]
    assert wealth["lines"][0]["y"][-1] == expected.label_wealth[-1, 0] / 9
    assert [line["name"] for line in players["lines"]] == ["upper", "middle", "lower"]


def test_play_goes_on_until_pause_and_not_a_round_longer(use):
    async def session():
        hands = use(Runner(river()))
        hands.fill({"Speed": "500/s"})
        hands.press("Play")
        await until(lambda: hands.world.global_clock > 30)
        hands.press("Pause")
        paused_at = hands.world.global_clock
        await until(lambda: asyncio.all_tasks() == {asyncio.current_task()})
        assert hands.world.global_clock == paused_at
        hands.run(70)
        await until(lambda: "Play" in hands.labels)
        xr.testing.assert_identical(hands.panel.dataset, river().run_rounds(paused_at + 70))

    asyncio.run(session())


def test_closing_a_panel_stops_its_play(use):
    async def session():
        hands = use(Runner(river()))
        hands.press("Play")
        await until(lambda: hands.world.global_clock)
        hands.panel.close()
        await asyncio.sleep(0)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(session())


def test_a_click_from_another_thread_waits_for_the_cell_to_finish(use):
    async def session():
        hands = use(Runner(river()))
        clicker = threading.Thread(target=hands.press, args=["Step"])
        clicker.start()
        clicker.join()
        assert hands.world.global_clock == 0
        await until(lambda: hands.world.global_clock == 1)

    asyncio.run(session())


def test_a_failing_agent_stops_play_and_is_named(use):
    class Fragile:
        def decide(self, view):
            return 1 / (3 - view.round)

    async def session():
        world = river()
        world.arenas["upper"].add_player(Fragile(), name="glass")
        hands = use(Runner(world))
        hands.run(10)
        await until(lambda: "Play" in hands.labels)
        assert "glass" in hands.notice
        assert hands.figure["charts"][0]["rounds"] == [0, 1, 2]

    asyncio.run(session())


PERTURBATIONS = [
    ("Scale a stock", {"Arena": "middle", "Factor": 0.4}, wk.ScaleStock("middle", 0.4)),
    ("Set a stock", {"New stock": 90}, wk.SetStock("upper", 90)),
    (
        "Set an engine parameter",
        {"Parameter": "growth", "New value": 0.1},
        wk.SetParameter("upper", "growth", 0.1),
    ),
    ("Limit every action", {"Limit on actions": 2}, wk.SetLimit("upper", 2)),
    ("Set a link's rate", {"New rate": 0.5}, wk.SetLinkRate("upper->middle", 0.5)),
    ("Pay or charge a player", {"Amount (− to charge)": "−3"}, wk.Transfer("upper-0", -3)),
    ("Move a player", {"Player": "lower-1 (greedy)"}, wk.Migrate("lower-1", "upper")),
    ("Exile a player", {"Player": "lower-1 (greedy)"}, wk.Exclude("lower-1", "upper")),
    ("Close an arena", {"Arena": "lower"}, wk.CloseArena("lower")),
]


@pytest.mark.parametrize(("kind", "entries", "perturbation"), PERTURBATIONS)
def test_a_perturbation_mid_run_equals_the_same_in_code(use, kind, entries, perturbation):
    hands, expected = use(Runner(river())), river()
    hands.run(5)
    hands.fill({"Perturbation": kind, **entries})
    hands.press("Apply now")
    hands.run(5)
    expected.run_rounds(5)
    expected.perturb(perturbation)
    xr.testing.assert_identical(hands.panel.dataset, expected.run_rounds(5))
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)
    assert [mark["round"] for mark in hands.figure["marks"] if mark["major"]] == [5]


def test_perturbations_are_scheduled_and_unscheduled(use):
    hands = use(Runner(river()))
    hands.press("Schedule")
    hands.fill({"Factor": 0.1, "in round": 8})
    hands.press("Schedule")
    hands.press("Unschedule")
    assert hands.world.scheduled == ((8, wk.ScaleStock("upper", 0.1)),)
    hands.run(10)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)


@pytest.mark.parametrize("seconds", [0.0, 1e9], ids=["checkpoints", "replayed from the start"])
def test_rewinding_undoes_what_came_later_and_keeps_it_faintly(use, monkeypatch, seconds):
    monkeypatch.setattr(timeline, "SECONDS_BETWEEN_CHECKPOINTS", seconds)
    hands, expected = use(Runner(river())), river()
    for _ in range(3):
        hands.run(10)
        hands.press("Apply now")
    abandoned = hands.panel.dataset
    hands.rewind(20)
    hands.run(3)
    expected.run_rounds(10)
    expected.perturb(wk.ScaleStock("upper", 0.5))
    xr.testing.assert_identical(hands.panel.dataset, expected.run_rounds(13))
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)
    faint = hands.figure["charts"][0]["abandoned"][0]
    assert faint["y"][:-1] == abandoned.arena_stock.sel(arena="upper").values.tolist()
    hands.rewind(24, refused="from 0 to 23")
    hands.rewind(-1, refused="from 0 to 23")


def test_reset_then_run_equals_a_fresh_run_even_after_the_world_has_closed(use):
    world = river()
    hands, upper = use(Runner(world)), world.arenas["upper"]
    hands.run(5)
    for name in ("upper", "middle", "lower"):
        hands.fill({"Perturbation": "Close an arena", "Arena": name})
        hands.press("Apply now")
    hands.press("Step")
    hands.press("Step", refused="closed")
    hands.press("Reset")
    hands.run(20)
    xr.testing.assert_identical(world.to_dataset(), river().run_rounds(20))
    assert world.arenas["upper"] is upper


def test_an_empty_world_asks_for_an_arena_and_resets(use):
    hands = use(Runner(wk.World()))
    for button in ("Play", "Step", "Run"):
        hands.press(button, refused="Add an arena first")
    hands.press("Reset")
    assert (hands.world.global_clock, hands.world.status) == (0, "idle")


def test_an_arena_without_players_runs_and_resets(use):
    world = wk.World()
    world.add_arena(wk.Arena("reserve", stock=10))
    hands = use(Runner(world))
    hands.run(3)
    assert hands.figure["charts"][2]["lines"][0]["y"] == [None] * 4
    hands.press("Reset")
    assert world.arenas["reserve"].stock == 10


def test_the_feed_tells_of_events_and_messages(use):
    world = river()
    world.route_cross_arena_message("upper-0", "lower-0", "Slow down")
    world.migrate_agent("upper-1", "middle")
    hands = use(Runner(world))
    hands.tab("Feed")
    assert "1 upper-0 to lower-0: “Slow down” 0 upper-1 moved from upper to middle" in hands.text


class Diarist:
    def decide(self, view):
        return wk.Decision(1.0, note="min(stock, 1) is enough")


def test_the_feed_quotes_a_note_whole_and_tells_of_merges(use):
    world = river()
    world.arenas["upper"].add_player(Diarist(), name="ada")
    world.tick()
    world.merge_players("lower-0", "lower-1", name="firm")
    hands = use(Runner(world))
    hands.tab("Feed")
    assert "1 ada noted: “min(stock, 1) is enough”" in hands.text
    assert "1 lower-0 was merged into firm" in hands.text


def test_a_long_run_is_thinned_for_the_charts_but_keeps_its_last_round(use):
    hands = use(Runner(river()))
    hands.run(2001)
    rounds = hands.figure["charts"][0]["rounds"]
    assert (rounds[0], rounds[-1], len(rounds) <= 602) == (0, 2001, True)


@pytest.mark.parametrize(
    ("typed", "reason"), [("0", "1 or more"), ("", "Fill in"), ("1e12", "limit")]
)
def test_a_bad_number_of_rounds_is_refused(use, typed, reason):
    async def session():
        hands = use(Runner(river()))
        hands.fill({"rounds": typed})
        hands.press("Run", refused=reason)

    asyncio.run(session())
