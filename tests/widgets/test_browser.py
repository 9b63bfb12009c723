"""The panels in real JupyterLab, worked with a mouse and a keyboard."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.widgets.lab import Notebook, jupyterlab

pytestmark = pytest.mark.slow

WINDOW = {"width": 1280, "height": 1000}
IMPORTS = """
import worldkit as wk
from worldkit import engines, strategies
from worldkit.scenarios import river, seascape
from worldkit.widgets import *
river().run_rounds(1);
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The browser tests need chromium on PATH.")
    folder = tmp_path_factory.mktemp("lab")
    expect.set_options(timeout=60_000)
    with jupyterlab(folder) as (address, token), sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser)
        page = chromium.new_page(viewport=WINDOW, permissions=["clipboard-read"])
        notebook = Notebook(page, folder, address, token)
        notebook.run(IMPORTS)
        yield notebook


@pytest.fixture
def notebook(lab):
    lab.clear()
    lab.problems.clear()
    lab.page.set_viewport_size(WINDOW)
    yield lab
    assert lab.problems == []


def control(panel, label):
    return panel.get_by_label(label, exact=True).locator("visible=true")


def fill(panel, label, value):
    control(panel, label).fill(str(value))
    control(panel, label).press("Enter")


def choose(panel, label, option):
    # ipywidgets writes the spaces of an option as no-break spaces.
    control(panel, label).select_option(label=option.replace(" ", "\xa0"))


def button(panel, label):
    return panel.get_by_role("button", name=re.compile(rf"^\W*{label}$"))


def press(panel, label, notice=None):
    button(panel, label).click()
    if notice:
        expect(panel.get_by_role("status")).to_contain_text(notice)


def arena(panel, name):
    return panel.locator(f"[data-arena='{name}'] .wk-basin")


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(element, to):
    mouse = element.page.mouse
    mouse.move(*centre(element))
    mouse.down()
    mouse.move(*to, steps=6)
    mouse.up()


def test_a_world_is_composed_from_nothing_steered_and_read_from_a_later_cell(notebook):
    panel = notebook.panel("studio = Studio(); studio")
    for name in ("lake", "marsh"):
        fill(panel, "Name", name)
        press(panel, "Add arena", f"Added arena {name}")
    choose(panel, "Edit", "Players")
    fill(panel, "Fraction", 0.1)
    press(panel, "Add group", "Added group share in lake")
    drag(arena(panel, "marsh"), centre(arena(panel, "lake")))
    expect(panel.locator("[data-edge='marsh->lake']")).to_contain_text("5%")
    fill(panel, "Rate (0 to 1)", 0.08)
    expect(panel.locator("[data-edge='marsh->lake']")).to_contain_text("8%")
    drag(panel.locator("[data-player='lake-1']"), centre(arena(panel, "marsh")))
    expect(panel.locator("[data-arena='marsh'] [data-player='lake-1']")).to_be_visible()

    press(panel, "Play")
    expect(panel.locator(".wk-status")).to_have_text(re.compile(r"round \d\d"))
    press(panel, "Pause")
    expect(button(panel, "Play")).to_be_visible()
    paused_at = notebook.printed("studio.world.global_clock")
    notebook.page.wait_for_timeout(500)
    expect(panel.locator(".wk-status")).to_have_text(f"round {paused_at}")
    fill(panel, "to round", 5)
    press(panel, "Rewind", "Rewound to round 5")
    expect(panel.locator(".wk-abandoned")).to_have_count(7)
    press(panel, "Step")
    expect(panel.locator(".wk-status")).to_have_text("round 6")

    same_in_code = """
world = wk.World()
lake, marsh = (world.add_arena(wk.Arena(name)) for name in ("lake", "marsh"))
lake.add_players(strategies.share(0.1), 4)
world.add_link(marsh, lake, rate=0.08)
world.migrate_agent("lake-1", marsh)
studio.dataset.identical(world.run_rounds(6))"""
    assert notebook.printed(same_in_code) == "True"
    press(panel, "Show code")
    script = panel.locator(".wk-code").inner_text()
    assert notebook.printed(f"{script}\nds.identical(studio.dataset)") == "True"


def test_the_studio_fits_the_window_and_follows_the_theme(notebook):
    panel = notebook.panel("Studio(river())")
    expect(panel.locator(".wk-chart")).to_have_count(4)
    assert panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    box = panel.bounding_box()
    assert box["x"] + box["width"] <= 1280
    assert box["height"] <= 720
    notebook.theme("Dark")
    expect(panel).to_have_css("background-color", "rgb(33, 33, 33)")
    notebook.theme("Light")
    expect(panel).to_have_css("background-color", "rgb(255, 255, 255)")


def test_no_frame_of_play_is_blank_or_loses_what_is_being_typed(notebook):
    panel = notebook.panel("studio = Studio(river()); studio")
    expect(panel.locator(".wk-line")).to_have_count(11)
    panel.evaluate(
        """panel => {
            window.fewestLines = Infinity;
            new MutationObserver(() => {
                fewestLines = Math.min(fewestLines, panel.querySelectorAll(".wk-line").length);
            }).observe(panel, {subtree: true, childList: true, attributes: true});
        }"""
    )
    press(panel, "Play")
    control(panel, "Growth").fill("")
    control(panel, "Growth").press_sequentially("0.35", delay=250)
    control(panel, "Growth").press("Enter")
    expect(panel.get_by_role("status")).to_contain_text("Changed growth of upper")
    press(panel, "Pause")
    expect(button(panel, "Play")).to_be_visible()
    assert notebook.page.evaluate("fewestLines") == 11
    assert notebook.printed("studio.world.arenas['upper'].engine.parameters['growth']") == "0.35"


def test_the_map_is_arranged_by_dragging_and_worked_from_the_keyboard(notebook):
    panel, keyboard = notebook.panel("Composer(river())"), notebook.page.keyboard
    x, y = centre(arena(panel, "upper"))
    drag(arena(panel, "upper"), (x + 20, y - 150))
    assert centre(arena(panel, "upper")) == pytest.approx((x + 20, y - 150), abs=1)

    x, y = centre(arena(panel, "lower"))
    panel.locator("[data-arena='middle']").focus()
    for key in ("Tab", "ArrowUp", "Enter"):
        keyboard.press(key)
    expect(panel.locator(".wk-selected")).to_have_attribute("data-arena", "lower")
    assert centre(arena(panel, "lower")) == pytest.approx((x, y - 12), abs=1)
    button(panel, "Remove").press("Enter")
    expect(panel.locator("[data-arena]")).to_have_count(2)

    panel.get_by_role("tab", name="Build").focus()
    for key in ("ArrowRight", "Enter"):
        keyboard.press(key)
    expect(button(panel, "Open example")).to_be_visible()


def test_a_refusal_is_shown_and_markup_in_a_name_stays_text(notebook):
    name = "<img src=x onerror=alert(1)> $x$"
    panel = notebook.panel(
        f"world = river(); name = {name!r}\n"
        "full = world.add_arena(wk.Arena(name, max_players=1))\n"
        "full.add_player(strategies.share(0.1), label=name)\n"
        "MigrationPanel(world)"
    )
    drag(panel.locator("[data-player='upper-0']"), centre(arena(panel, name)))
    expect(panel.locator(".wk-refused")).to_contain_text(f"'{name}': the arena is full")
    expect(panel.locator("img, mjx-container")).to_have_count(0)
    expect(panel.locator("[data-arena='upper'] [data-player]")).to_have_count(8)


def test_the_explorer_redraws_as_a_slider_moves(notebook):
    panel = notebook.panel("explorer = Explorer(river, {'rate': (0.0, 0.2)}, seeds=20); explorer")
    band = panel.locator(".wk-band").first
    before = band.get_attribute("d")
    handle, track = panel.locator(".noUi-handle"), panel.locator(".noUi-base").bounding_box()
    drag(handle, (track["x"] + track["width"] + 5, centre(handle)[1]))
    expect(band).not_to_have_attribute("d", before)
    source = """
import asyncio
async with asyncio.timeout(60):
    while explorer.values["rate"] < 0.2:
        await asyncio.sleep(0.05)
float(explorer.dataset["rate"])"""
    assert notebook.printed(source) == "0.2"


def test_a_person_plays_a_seat_to_the_end(notebook):
    panel = notebook.panel(
        "world = wk.World(); lake = world.add_arena(wk.Arena('lake', engines.geometric()))\n"
        "lake.add_players(strategies.constant(10), 5); lake.broadcast('lake-1', 'Ten each?')\n"
        "Seat(world, 'lake-0', rounds=2)"
    )
    # Typed and then clicked, with no Enter in between, as people do.
    control(panel, "Say").fill("We shall see")
    control(panel, "Amount to take").fill("10")
    press(panel, "Play round", "Amount to take: 10.")
    expect(panel).to_contain_text("Ten each?")
    control(panel, "Amount to take").fill("25")
    press(panel, "Play round", "Amount to take: 25.")
    expect(panel).to_contain_text("You gained 35, against a mean of 20")
    assert notebook.printed("print(world.messages().text.iloc[-1])") == "We shall see"


def test_a_double_click_acts_once(notebook, tmp_path):
    (path := tmp_path / "notes.toml").write_text("my notes", "utf-8")
    panel = notebook.panel("studio = Studio(river()); studio")
    button(panel, "New arena").dblclick(delay=150)
    button(panel, "Add arena").dblclick(delay=150)
    panel.get_by_role("tab", name="Move").click()
    choose(panel, "Who", "middle-1")
    button(panel, "Move now").dblclick()
    panel.get_by_role("tab", name="World").click()
    control(panel, "Scenario file").fill(str(path))
    button(panel, "Save file").dblclick(delay=150)
    expect(button(panel, "Replace file")).to_be_visible()
    button(panel, "Step").dblclick()
    expect(panel.locator(".wk-status")).to_have_text("round 2")
    assert notebook.printed("studio.world.arenas_frame().players.tolist()[1::2]") == "[7, 0]"
    assert path.read_text("utf-8") == "my notes"

    seat = notebook.panel("world = river(); Seat(world, 'upper-0')")
    control(seat, "Amount to take").fill("3")
    button(seat, "Play round").dblclick(delay=150)
    expect(seat).to_contain_text("you chose 3")
    assert notebook.printed("world.global_clock") == "1"


def test_a_field_left_by_a_click_changes_what_it_was_typed_for(notebook):
    panel = notebook.panel("world = river(); Studio(world)")
    panel.locator("[data-edge='upper->middle'] text").click()
    control(panel, "Rate (0 to 1)").fill("0.3")
    panel.locator("[data-edge='middle->lower'] text").click(delay=300)
    expect(control(panel, "Rate (0 to 1)")).to_have_value("0.05")
    assert notebook.printed("[link.rate for link in world.links.values()]") == "[0.3, 0.05]"
    control(panel, "Rate (0 to 1)").fill("fast")
    press(panel, "Step")
    expect(panel.locator(".wk-status")).to_have_text("round 1")
    expect(panel.locator(".wk-refused")).to_contain_text("needs a number")


def test_keys_go_to_the_control_except_those_that_save_and_run(notebook):
    panel = notebook.panel("world = river(); Studio(world)")
    page, keyboard = notebook.page, notebook.page.keyboard
    control(panel, "Which").focus()
    keyboard.press("m")
    expect(panel.locator(".wk-selected")).to_have_attribute("data-arena", "middle")
    keyboard.press("ArrowDown")
    expect(panel.locator(".wk-selected")).to_have_attribute("data-arena", "lower")
    for label in ("Remove", "New arena"):
        choose(panel, "Which", "upper")
        button(panel, label).press("Enter")
        expect(control(panel, "Which")).to_be_focused()
        expect(button(panel, "Add arena")).to_be_visible()
        press(panel, "Undo" if label == "Remove" else "Show code")
        expect(panel.locator("[data-arena]")).to_have_count(3)
    press(panel, "Copy")
    assert page.evaluate("navigator.clipboard.readText()").startswith("import worldkit as wk")
    is_dirty = "jupyterapp.shell.currentWidget.context.model.dirty"
    assert page.evaluate(is_dirty)
    control(panel, "Name").press("Control+s")
    page.wait_for_function(f"!{is_dirty}")

    seat = notebook.panel(
        "world = globals().get('kept') or river(); kept = world; Seat(world, 'upper-0')"
    )
    control(seat, "Amount to take").fill("3")
    prompt = page.locator(".jp-Cell", has=page.locator(".wk-seat")).locator(".jp-InputPrompt")
    before = prompt.inner_text()
    button(seat, "Play round").press("Shift+Enter")
    expect(prompt).not_to_have_text(before)
    assert notebook.printed("kept.global_clock") == "0"


def test_play_stops_when_its_cell_is_run_again(notebook):
    notebook.run("worlds = []")
    panel = notebook.panel("worlds.append(river()); Studio(worlds[-1])")
    press(panel, "Play")
    expect(panel.locator(".wk-status")).to_have_text(re.compile(r"round \d\d"))
    notebook.command("notebook:run-cell")
    expect(panel.locator(".wk-status")).to_have_text("round 0")
    source = """import asyncio
before = worlds[0].global_clock
await asyncio.sleep(1)
worlds[0].global_clock - before"""
    assert notebook.printed(source) == "0"


def test_a_refusal_comes_into_sight_in_a_narrow_window(notebook):
    notebook.page.set_viewport_size({"width": 600, "height": 700})
    panel = notebook.panel("Studio(river())")
    fill(panel, "Max turns", "soon")
    expect(panel.locator(".wk-title")).not_to_be_in_viewport()
    expect(panel.locator(".wk-refused")).to_be_in_viewport(ratio=1)
    assert panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_a_reserve_is_painted_with_the_mouse_and_the_keyboard(notebook):
    panel = notebook.panel("world = seascape(10, 0); Studio(world)")
    press(panel, "Paint reserve")
    box = panel.locator("canvas").bounding_box()
    x, y, cell = box["x"], box["y"], box["width"] / 10
    mouse = notebook.page.mouse
    mouse.move(x + 1.5 * cell, y + 0.5 * cell)
    mouse.down()
    mouse.move(x + 3.5 * cell, y + 0.5 * cell)
    mouse.up()
    expect(panel.get_by_role("status")).to_contain_text("Protected 3 cells")
    for key in ("ArrowUp", "Enter"):
        notebook.page.keyboard.press(key)
    expect(panel.get_by_role("status")).to_contain_text("Protected 1 cell.")
    reserve = "print(*(name for name, arena in world.arenas.items() if arena.limit == 0))"
    assert notebook.printed(reserve) == "1,0 9,1 9,2 9,3"


SLOW_RIVER = """
import time
world = river()
world.track("slow", lambda world: time.sleep(0.15) or 0.0)
"""


def keep_busy(notebook, source=""):
    """Start a cell that holds the kernel until the function returned is called."""
    flag = notebook.folder / "go"
    flag.unlink(missing_ok=True)
    waiting = "while not os.path.exists('go'):\n    time.sleep(0.05)"
    output = notebook.start(f"import os, time\nprint('busy', flush=True)\n{waiting}\n{source}")
    expect(output).to_contain_text("busy")

    def let_go():
        notebook.page.wait_for_timeout(300)
        flag.touch()

    return let_go


def test_a_stock_typed_during_play_is_the_stock_that_is_set(notebook):
    panel = notebook.panel(SLOW_RIVER + "Studio(world)")
    press(panel, "Play")
    expect(panel.locator(".wk-status")).not_to_have_text("round 0")
    stock = control(panel, "Stock")
    stock.click()
    stock.press("Control+a")
    notebook.page.wait_for_timeout(500)
    stock.press_sequentially("100", delay=400)
    expect(stock).to_have_value("100", timeout=100)
    stock.press("Enter")
    expect(panel.get_by_role("status")).to_contain_text("Changed stock of upper")
    expect(stock).not_to_have_value("100")
    button(panel, "Pause").press("Enter")
    expect(button(panel, "Play")).to_be_focused()
    assert (
        notebook.printed("world.events().query('kind == \"set_stock\"').value.tolist()")
        == "[100.0]"
    )


def test_what_is_typed_picked_and_pressed_while_a_cell_runs_keeps_its_meaning(notebook):
    panel = notebook.panel("world = river(); Studio(world)")
    press(panel, "Play")
    expect(button(panel, "Pause")).to_be_visible()
    let_go = keep_busy(notebook, "world.arenas['upper'].remove_player('upper-0'); world.tick();")
    for _ in range(2):
        press(panel, "Pause")
    fill(panel, "Stock", 123)
    panel.get_by_role("tab", name="Move").click()
    choose(panel, "Who", "upper-3")
    let_go()
    expect(panel.get_by_role("status")).to_contain_text("Changed stock of upper")
    expect(control(panel, "Who")).to_have_value("upper-3")
    choose(panel, "To", "middle")
    press(panel, "Move now", "Moved upper-3 to middle")
    expect(button(panel, "Play")).to_be_visible()
    assert notebook.printed("world.arenas['upper'].stock") == "123.0"


def test_a_pick_is_the_player_picked_though_the_list_changes_in_every_round(notebook):
    panel = notebook.panel(
        SLOW_RIVER + "world.remove_route(next(iter(world.routes)))\n"
        "for at in range(1, 400):\n"
        "    world.schedule(wk.Migrate('upper-0', 'lower' if at % 2 else 'upper'), at=at)\n"
        "Studio(world)"
    )
    panel.get_by_role("tab", name="Move").click()
    choose(panel, "From", "upper")
    press(panel, "Play")
    for name in ("upper-3", "upper-5", "upper-2", "upper-6"):
        choose(panel, "Who", name)
        expect(panel.get_by_role("row", name="1 player")).to_contain_text(name)
        expect(control(panel, "Who")).to_have_value(name)
    press(panel, "Pause")
    expect(button(panel, "Play")).to_be_visible()


def test_a_slow_explorer_leaves_its_box_to_whoever_is_typing(notebook):
    panel = notebook.panel(
        "import time\ndef slow(rate=0.05):\n    time.sleep(0.4)\n    return river(rate)\n"
        "explorer = Explorer(slow, {'rate': (0.0, 0.2)}, seeds=2, rounds=5); explorer"
    )
    box = control(panel, "rate value")
    fill(panel, "rate value", "0.10")
    box.fill("")
    box.press_sequentially("0.125", delay=400)
    expect(box).to_have_value("0.125", timeout=100)
    box.press("Enter")
    expect(panel.locator(".wk-status")).to_contain_text("running")
    expect(panel.locator(".wk-status")).not_to_contain_text("running")
    assert notebook.printed("explorer.values") == "{'rate': 0.125}"


def test_the_bar_of_buttons_never_hides_the_field_that_has_the_focus(notebook):
    notebook.page.set_viewport_size({"width": 600, "height": 700})
    panel = notebook.panel("Studio(river())")
    assert panel.locator(".widget-tab-contents").evaluate("e => e.scrollHeight > e.clientHeight")
    control(panel, "Engine").focus()
    bar, focused = panel.locator(".wk-actions"), panel.locator(".wk-fields :focus")
    fields = 0
    while focused.count():
        box = focused.bounding_box()
        assert box["y"] + box["height"] <= bar.bounding_box()["y"] + 1
        notebook.page.keyboard.press("Tab")
        fields += 1
    assert fields > 10


def test_play_stops_when_the_page_is_left_and_a_saved_panel_reopens_as_a_picture(notebook):
    panel = notebook.panel("world = river(); Studio(world)")
    page = notebook.page
    picture = page.get_by_alt_text("A picture of the panel")
    expect(picture).to_be_hidden()
    press(panel, "Play")
    expect(panel.locator(".wk-status")).not_to_have_text("round 0")
    notebook.command("docmanager:save")
    notebook.reopen()
    assert notebook.printed("world.listener.playback.is_playing") == "False"

    shutil.copy(notebook.folder / "a.ipynb", notebook.folder / "saved.ipynb")
    notebook.clear()
    notebook.command("docmanager:open", path="saved.ipynb", kernelPreference={"shouldStart": False})
    expect(picture).to_be_visible()
    expect(page.get_by_text("choose Run All Cells")).to_be_visible()
    notebook.command("application:close")
    # The widget manager complains of the model that it cannot find.
    notebook.problems.clear()
