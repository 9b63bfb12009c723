"""The three controllers together, and what they share with each other and with cells."""

import gc
import json
import threading
import weakref

import pytest
import xarray as xr
from ipywidgets.widgets.widget import _instances

import worldkit as wk
from tests.widgets.worlds import Whimsical, dataset_of, river
from worldkit import strategies
from worldkit.components import Wealth
from worldkit.ecs import system
from worldkit.widgets import Composer, Explorer, MigrationPanel, Runner, Seat, Studio

PANELS = {
    "Composer('river')": Composer,
    "MigrationPanel('river')": MigrationPanel,
    "Runner('river')": Runner,
    "Studio('river')": Studio,
    "Seat('river', 'upper-0')": lambda world: Seat(world, "upper-0"),
    "Explorer(river, ['rate'])": lambda _: Explorer(river, {"rate": [0, 0.1]}, seeds=2, rounds=3),
}


def test_show_code_reproduces_a_steered_run(use):
    hands = use(Studio(river()))
    hands.fill({"Growth": 0.5})
    hands.run(10)
    hands.gesture("move", player="middle-0", to="lower")
    hands.add("Arenas", "arena", {"Name": "pond"})
    hands.gesture("link", source="lower", target="pond")
    hands.run(10)
    hands.gesture("select", kind="player", id="middle-1")
    hands.fill({"How many": 4, "Strategy": "escapement", "Target": 0.3})
    hands.tab("World")
    hands.fill({"Seed": 99})
    hands.run(5)
    hands.press("Show code")
    script = hands.panel.to_code()
    assert " ".join(script.split()) in hands.text
    assert "cell" not in script
    xr.testing.assert_identical(dataset_of(script), hands.panel.dataset)
    hands.press("Hide code")
    assert "import" not in hands.text


def test_edits_act_at_once_and_survive_every_reset_but_interventions_do_not(use):
    hands = use(Studio(river()))
    hands.run(10)
    hands.fill({"Stock": 100, "Edit": "Links", "Rate (0 to 1)": 0.2})
    hands.gesture("move", player="middle-0", to="lower")
    assert hands.world.links["upper->middle"].rate == 0.2
    expected = river()
    expected.links["upper->middle"].update(rate=0.2)
    expected.run_rounds(15)
    for _ in range(2):
        hands.press("Reset")
        assert hands.shown("Rate (0 to 1)") == "0.2"
        hands.run(15)
        xr.testing.assert_identical(hands.panel.dataset, expected.to_dataset())


def test_reset_names_an_edit_that_makes_no_sense_at_the_start(use):
    world = river()
    world.arenas["upper"].add_player(strategies.constant(1), name="ada", label="visitor")
    hands = use(Studio(world))
    hands.run(2)
    hands.gesture("move", player="ada", to="middle")
    hands.add("Pacts", "pact", {"Arena": "middle", "Binds": "signed by visitor"})
    hands.press("Reset")
    assert "Not kept: Added pact in middle" in hands.notice


def test_saving_mid_run_writes_the_world_that_reset_would_give(use, tmp_path):
    hands = use(Studio(river()))
    hands.run(10)
    hands.fill({"Growth": 0.5})
    hands.tab("World")
    hands.fill({"Scenario file": tmp_path / "river.toml"})
    hands.press("Save file")
    assert hands.world.global_clock == 10
    hands.press("Reset")
    saved = wk.load_scenario(tmp_path / "river.toml")
    xr.testing.assert_identical(saved.run_rounds(9), hands.world.run_rounds(9))


def test_a_click_on_the_map_serves_the_move_tab_while_it_is_open(use):
    hands = use(Studio(river()))
    hands.tab("Move")
    hands.gesture("select", kind="arena", id="lower")
    assert hands.shown("From") == "lower"


def test_panels_on_one_world_keep_in_step(use):
    world = river()
    composer, runner = use(Composer(world)), use(Runner(world))
    composer.fill({"Growth": 0.1})
    runner.run(4)
    assert composer.scene["arenas"][0]["stock"] == world.arenas["upper"].stock < 800
    xr.testing.assert_identical(dataset_of(composer.panel.to_code()), world.to_dataset())


def test_an_untouched_world_is_never_taken_for_one_that_a_cell_has_changed():
    world, snapshots = river(), set()
    for size in range(40):
        snapshots.add(world.snapshot())
        # Freed memory is what would show through the padding of a table's rows.
        litter = [bytes([size + 1]) * n for n in range(600, 9000, 50)]
        litter.clear()
    assert len(snapshots) == 1


def test_what_a_cell_does_before_play_becomes_the_start(use):
    world = river()
    hands = use(Studio(world))
    world.add_arena(wk.Arena("pond"))
    world.track("ponds", lambda world: 1)
    hands.panel.refresh()
    assert hands.scene["arenas"][-1]["name"] == "pond"
    hands.run(3)
    hands.press("Reset")
    assert "pond" in world.arenas
    assert "ponds" in world.to_dataset()


def test_what_a_cell_does_mid_run_is_kept_by_rewind_and_written_in_the_script(use):
    world = river()
    hands = use(Studio(world))
    hands.run(5)
    world.arenas["upper"].set_stock(10)
    hands.run(10)
    before = world.to_dataset()
    hands.rewind(8)
    xr.testing.assert_identical(world.run_rounds(7), before)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), before)
    hands.press("Reset")
    xr.testing.assert_identical(world.run_rounds(3), river().run_rounds(3))


def test_a_world_that_has_already_played_resets_to_where_the_panel_found_it(use):
    world = river()
    world.run_rounds(20)
    hands = use(Studio(world))
    hands.run(5)
    hands.press("Reset")
    hands.run(3)
    xr.testing.assert_identical(world.to_dataset(), river().run_rounds(23))
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), world.to_dataset())


def test_rewind_warns_when_an_agent_does_not_repeat_itself(use, monkeypatch):
    monkeypatch.setattr("worldkit.widgets.history.timeline.SECONDS_BETWEEN_CHECKPOINTS", 1e9)
    world = river()
    world.arenas["upper"].add_player(Whimsical())
    hands = use(Studio(world))
    hands.run(6)
    hands.rewind(4, refused="differ from the first time")


def test_the_script_of_a_world_with_python_agents_starts_from_the_users_own_world(use):
    class Steady:
        def decide(self, view):
            return 2.0

    world = river()
    world.arenas["upper"].add_player(Steady())
    start, hands = world.fork(), use(Studio(world))
    hands.run(3)
    hands.gesture("move", player="middle-0", to="lower")
    hands.run(3)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code(), world=start), world.to_dataset())


def test_a_system_survives_rewind_and_is_not_silently_left_out_of_the_script(use):
    @system(reads=(Wealth,), writes=(Wealth,))
    def tax(w):
        for entity, wealth in w(Wealth):
            w[entity, Wealth] = Wealth(wealth.amount * 0.9)

    world = river()
    world.register_system(tax)
    start, hands = world.fork(), use(Studio(world))
    hands.run(9)
    hands.rewind(4)
    hands.run(2)
    script = hands.panel.to_code()
    assert "# First build `world`" in script
    xr.testing.assert_identical(dataset_of(script, world=start), world.to_dataset())


def test_a_world_that_cannot_be_pickled_plays_and_says_why_it_cannot_go_back(use):
    world, agent = river(), Whimsical()
    agent.lock = threading.Lock()
    world.arenas["upper"].add_player(agent)
    hands = use(Studio(world))
    hands.run(4)
    hands.press("Reset", refused="cannot be pickled")
    assert world.global_clock == 4


def test_names_and_messages_stay_text_in_the_panel_and_in_the_script(use):
    name = """<img src=x> "); raise SystemExit # ' {0} $a$"""
    hands = use(Studio(wk.World(name)))
    hands.add("Arenas", "arena", {"Name": name})
    hands.add("Arenas", "arena", {"Name": "plain"})
    hands.add("Players", "group", {"Label": name, "Fraction": 0.1})
    hands.gesture("move", player=f"{name}-0", to="plain")
    hands.run(2)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)
    hands.world.arenas["plain"].announce(name)
    hands.press("Show code")
    for tab in ("Move", "Feed"):
        hands.tab(tab)
        assert name in hands.text
        assert "<img" not in hands.html


def test_what_goes_to_the_browser_is_valid_json_when_arenas_come_and_go(use):
    hands = use(Studio(river()))
    hands.run(3)
    hands.press("Remove")
    hands.add("Arenas", "arena", {"Engine": "public_goods"})
    hands.run(3)
    json.dumps([hands.scene, hands.figure], allow_nan=False)
    assert hands.figure["charts"][0]["lines"][0]["y"][-1] is None


def test_the_number_of_widgets_stays_flat_however_long_a_panel_is_used(use):
    hands, counts = use(Studio(river())), set()
    for _ in range(3):
        for plural in reversed(hands.options("Edit")):
            hands.fill({"Edit": plural})
        hands.run(3)
        hands.press("Reset")
        counts.add(len(_instances))
    assert len(counts) == 1


@pytest.mark.parametrize(("text", "make"), PANELS.items())
def test_a_panel_leaves_a_picture_for_static_viewers_and_nothing_once_closed(text, make):
    world, before = river(), set(_instances)
    panel, alive = make(world), weakref.ref(world)
    bundle = panel._repr_mimebundle_()
    assert bundle["text/plain"] == text
    assert bundle["image/png"].startswith(b"\x89PNG")
    assert "application/vnd.jupyter.widget-view+json" in bundle
    panel.close()
    del panel, world
    gc.collect()
    assert (set(_instances) - before, alive()) == (set(), None)


def test_a_builder_passed_for_a_world_is_refused_with_the_fix():
    with pytest.raises(wk.InvalidTypeError, match="Call the function to build one"):
        Studio(river)
