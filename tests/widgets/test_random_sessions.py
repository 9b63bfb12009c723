"""Whatever a person does in the Studio, in whatever order, its script gives its dataset."""

import json
import random
import re

import ipywidgets
import pytest
import xarray as xr

from tests.widgets.hands import visible
from tests.widgets.worlds import dataset_of
from worldkit import scenarios
from worldkit.widgets import Studio

TYPED = ["", "0", "0.1", "0.5", "1", "2", "3", "7", "50", "-1", "x"]
LEFT_ALONE = {"Open file", "Save file", "New empty world", "Show code", "Play"}


def act_at_random(hands, luck):
    controls = [
        each
        for each in visible(hands.panel)
        if isinstance(each, ipywidgets.Button | ipywidgets.Text | ipywidgets.Dropdown)
        and not each.disabled
        and each.description not in LEFT_ALONE
    ]
    weights = [4 if each.description in ("Edit", "Which", "Step") else 1 for each in controls]
    (control,) = luck.choices(controls, weights)
    if luck.random() < 0.12:
        hands.tab(luck.choice(["Build", "Build", "Move", "Perturb", "World"]))
    elif isinstance(control, ipywidgets.Button):
        control.click()
    elif isinstance(control, ipywidgets.Text):
        control.value = luck.choice(TYPED)
    elif control.options:
        control.index = luck.randrange(len(control.options))


@pytest.mark.parametrize("seed", range(4))
def test_a_random_session_is_reproduced_by_its_script(use, seed):
    luck = random.Random(seed)
    hands = use(Studio(luck.choice(list(scenarios.EXAMPLES.values()))()))
    for _ in range(150):
        act_at_random(hands, luck)
        # Only an error that is not one of worldkit's own refusals is shown with its type.
        assert not re.match(r"\w+Error: ", hands.notice)
        json.dumps([hands.scene, hands.figure], allow_nan=False)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)
