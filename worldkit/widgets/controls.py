"""Ordinary ipywidgets, given the classes that the stylesheet lays out."""

import asyncio
from collections.abc import Callable
from typing import Any

import ipywidgets


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def styled(widget: Any, *names: str) -> Any:
    for name in names:
        widget.add_class(f"wk-{name}")
    return widget


def stack(*children: Any) -> Any:
    return styled(ipywidgets.VBox(children), "stack")


def row(*children: Any) -> Any:
    return styled(ipywidgets.HBox(children), "row")


def bar(*children: Any) -> Any:
    """A row whose groups are spread across the panel."""
    return styled(ipywidgets.HBox(children), "bar")


def split(main: Any, side: Any) -> Any:
    return styled(ipywidgets.Box([main, styled(side, "side")]), "split")


def tabs(pages: dict[str, Any]) -> Any:
    return ipywidgets.Tab(list(pages.values()), titles=list(pages))


def button(label: str, act: Callable[[], None], **options: str) -> Any:
    widget = ipywidgets.Button(description=label, **options)
    widget.on_click(lambda _: act())
    return widget


def set_visible(widget: Any, visible: bool) -> None:
    (widget.remove_class if visible else widget.add_class)("wk-hidden")


def dispose(widget: Any) -> None:
    """Close a widget with all it holds, which ipywidgets would keep for the kernel's life."""
    dispose_parts(widget)
    widget.close()


def dispose_parts(widget: Any) -> None:
    for child in getattr(widget, "children", ()):
        dispose(child)
    for name in ("layout", "style"):
        if widget.has_trait(name):
            getattr(widget, name).close()
