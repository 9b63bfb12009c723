"""Work a panel as a person would: find each control by the words on it."""

import asyncio
import re
from html import unescape

import ipywidgets

from worldkit.widgets.drawing.notice import Notice
from worldkit.widgets.drawing.views import ChartsView, LandscapeView, MapView


def visible(widget):
    if "wk-hidden" in widget._dom_classes:
        return
    yield widget
    children = getattr(widget, "children", ())
    if isinstance(widget, ipywidgets.Tab):
        children = [children[widget.selected_index]]
    for child in children:
        yield from visible(child)


class Hands:
    def __init__(self, panel):
        self.panel, self.world = panel, panel.world
        self._refusals = 0

    def find(self, kind, label=None):
        found = [
            each
            for each in visible(self.panel)
            if isinstance(each, kind) and label in (None, getattr(each, "description", None))
        ]
        assert len(found) == 1, f"{len(found)} of {label or kind} among {self.labels}"
        return found[0]

    @property
    def labels(self):
        return [
            each.description for each in visible(self.panel) if getattr(each, "description", "")
        ]

    def control(self, label):
        return self.find(ipywidgets.ValueWidget, label)

    def tab(self, title):
        tabs = self.find(ipywidgets.Tab)
        tabs.selected_index = tabs.titles.index(title)

    def press(self, label, *, refused=None):
        button = self.find(ipywidgets.Button, label)
        assert not button.disabled
        self._refusals = self.find(Notice).refusals
        button.click()
        self._check(refused)

    def fill(self, entries, *, refused=None):
        """Type in, or choose from, each labelled control in turn."""
        for label, value in entries.items():
            self._refusals = self.find(Notice).refusals
            control = self.control(label)
            if isinstance(control, ipywidgets.Text):
                control.value = str(value)
            else:
                control.label = value if isinstance(value, tuple) else str(value)
        self._check(refused)

    def add(self, plural, noun, entries, *, refused=None):
        self.fill({"Edit": plural, "Which": f"New {noun}…", **entries})
        self.press(f"Add {noun}", refused=refused)

    def run(self, rounds):
        self.fill({"rounds": rounds})
        self.press("Run")

    def rewind(self, round, *, refused=None):
        self.find(ipywidgets.Text, "to round").value = str(round)
        self.press("Rewind", refused=refused)

    def gesture(self, gesture, *, refused=None, **details):
        """Send what the map sends for a click or a drop."""
        self._refusals = self.find(Notice).refusals
        self.find(MapView)._handle_custom_msg({"gesture": gesture, **details}, [])
        self._check(refused)

    def paint(self, tool, cells):
        self._refusals = self.find(Notice).refusals
        self.find(LandscapeView)._handle_custom_msg({"gesture": tool, "cells": list(cells)}, [])
        self._check(None)

    def shown(self, label):
        control = self.control(label)
        return getattr(control, "label", control.value)

    def options(self, label):
        return [text for text, _ in self.find(ipywidgets.Dropdown, label).options]

    @property
    def notice(self):
        notice = self.find(Notice)
        return notice.text or notice.refusal

    @property
    def scene(self):
        return self.find(MapView).scene

    @property
    def figure(self):
        return self.find(ChartsView).figure

    @property
    def html(self):
        return "".join(e.value for e in visible(self.panel) if isinstance(e, ipywidgets.HTML))

    @property
    def text(self):
        return " ".join(unescape(re.sub("<[^>]*>", " ", self.html)).split())

    def _check(self, refused):
        notice = self.find(Notice)
        assert (notice.refusals > self._refusals) == bool(refused), self.notice
        assert (refused or "") in notice.refusal


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)
