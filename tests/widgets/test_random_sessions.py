"""Whatever a person does in the Studio and in cells, in whatever order, its history is true."""

import json
import random
import re
from contextlib import suppress

import ipywidgets
import pytest
import xarray as xr

import worldkit as wk
from tests.widgets.hands import Hands, visible
from tests.widgets.worlds import dataset_of
from worldkit import governance, scenarios, strategies
from worldkit.widgets import Composer, Studio
from worldkit.widgets.forms.form import _get
from worldkit.widgets.history.calls import make

TYPED = ["", "0", "0.1", "0.5", "1", "2", "3", "7", "50", "-1", "x"]
LEFT_ALONE = {"Open file", "Save file", "New empty world", "Show code", "Play", "Open example"}
LEFT_ALONE |= {"rounds", "Dismiss", "Also chart", "Speed", "Scenario file"}
EXAMPLES = ["river", "exclusion", "treaty", "punishment", "vote", "market"]
# Each takes a world and one of its arenas, and says whether it is an edit.
CELLS = [
    (True, lambda w, arena: arena.add_players(strategies.uniform(0, 3), 2, label="late")),
    (True, lambda w, arena: arena.update(imitation=0.3, scheduler="random")),
    (True, lambda w, arena: arena.add_pact(2, fine=1, monitoring=0.5, name="by cell")),
    (True, lambda w, arena: w.add_meta_agent(governance.Redistribute(0.2))),
    (False, lambda w, arena: w.perturb(wk.ScaleStock(arena, 0.7))),
    (False, lambda w, arena: w.perturb(wk.SetParameter(arena, "growth", 0.05))),
    (False, lambda w, arena: w.run_rounds(2)),
    (False, lambda w, arena: w.tick()),
]


def act_at_random(hands, luck):
    controls = [
        each
        for each in visible(hands.panel)
        if isinstance(each, ipywidgets.Button | ipywidgets.Text | ipywidgets.Dropdown)
        and not each.disabled
        and each.description not in LEFT_ALONE
    ]
    weights = [3 if each.description in ("Edit", "Which", "Step") else 1 for each in controls]
    (control,) = luck.choices(controls, weights)
    if luck.random() < 0.12:
        hands.tab(luck.choice(["Build", "Build", "Build", "Move", "Perturb", "World"]))
    elif isinstance(control, ipywidgets.Button):
        control.click()
    elif isinstance(control, ipywidgets.Text):
        control.value = luck.choice(TYPED)
    elif control.options:
        control.index = luck.randrange(len(control.options))


def use_a_cell(hands, luck):
    is_edit, cell = luck.choice(CELLS)
    journal, arenas = hands.panel._timeline, list(hands.world.arenas.values())
    known = set(journal.entries)
    with suppress(wk.WorldkitError, IndexError):
        cell(hands.world, luck.choice(arenas))
    hands.panel.refresh()
    assert all(e.lasting == is_edit for e in set(journal.entries) - known if e.call)


def editor_of(panel):
    return next(part for part in panel._parts if hasattr(part, "_picker"))


def assert_the_form_equals_the_world(hands):
    """A new panel on a fork knows nothing but the world."""
    ours = editor_of(hands.panel)
    if ours._which is None or "Not applied" in ours._about.value:
        return
    fresh = Hands(Composer(hands.world.fork()))
    theirs = editor_of(fresh.panel)
    theirs.select(ours._kind, ours._which)
    if "of" in ours._form.raw():
        theirs._form._inputs["of"].value = _get(ours._form._inputs["of"])
    assert ours._form.raw() == theirs._form.raw()
    fresh.panel.close()


def assert_reset_is_the_edits_alone(hands, build):
    expected = build()
    for entry in (each for each in hands.panel._timeline.entries if each.lasting):
        with suppress(wk.WorldkitError, IndexError):
            make(entry.call, attempt := expected.fork())
            expected = attempt
    hands.press("Reset")
    xr.testing.assert_identical(hands.world.fork().run_rounds(4), expected.run_rounds(4))
    hands.press("Undo")


def assert_it_is_saved_and_opens(hands, path):
    """With the buttons, from whichever tab is in front. The file plays as Reset's world does."""
    front = hands.find(ipywidgets.Tab)
    title = front.titles[front.selected_index]
    hands.tab("World")
    hands.fill({"Scenario file": path})
    hands.press("Save file")
    hands.tab(title)
    expected = hands.panel._timeline.design()[0].run_rounds(4)
    opened = wk.load_scenario(path).run_rounds(4)
    # What has been removed may leave a variable or a label behind in the world, with no numbers.
    totals = ["total_stock", "total_wealth", "total_players"]
    xr.testing.assert_equal(opened[totals], expected[totals])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_history_is_true_after_every_step(use, seed, tmp_path):
    luck, build = random.Random(seed), scenarios.EXAMPLES[EXAMPLES[seed % len(EXAMPLES)]]
    hands = use(Studio(build()))
    hands.fill({"rounds": 3})
    for _ in range(50):
        (use_a_cell if luck.random() < 0.2 else act_at_random)(hands, luck)
        # Only an error that is not one of worldkit's own refusals is shown with its type.
        assert not re.match(r"\w+Error: ", hands.notice)
        assert not re.search(r"\b(wk|world|arena)\.[a-zA-Z]|\w=[,. ]|[Pp]ass \w+=", hands.notice)
        assert_it_is_saved_and_opens(hands, tmp_path / "session.toml")
        json.dumps([hands.scene, hands.figure], allow_nan=False)
        script, dataset = hands.panel.to_code(), hands.panel.dataset
        xr.testing.assert_identical(dataset_of(script), dataset)
        assert_the_form_equals_the_world(hands)
        future, redoable = hands.world.fork().run_rounds(3), hands.panel._timeline.redoable[:]
        if not hands.find(ipywidgets.Button, "Undo").disabled:
            hands.press("Undo")
            hands.press("Redo")
        assert_reset_is_the_edits_alone(hands, build)
        xr.testing.assert_identical(hands.world.fork().run_rounds(3), future)
        assert hands.panel.to_code() == script
        # The check must not take from the session the chance to press Redo.
        hands.panel._timeline.redoable = redoable
        hands.panel.refresh()
