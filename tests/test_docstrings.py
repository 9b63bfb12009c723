"""Shift-Tab explains every public name, and each of its parameters."""

import inspect
import re
from enum import EnumType
from functools import cached_property
from importlib import import_module
from typing import get_origin

import worldkit as wk
from tests.released.test_public_api import HANDED_OUT, MODULES
from worldkit.interop.classroom.room import Room


def documented_things():
    exported = [import_module(each) for each in (*MODULES, "worldkit.landscapes")]
    things = {getattr(m, n): n for m in exported for n in m.__all__ if callable(getattr(m, n))}
    for thing, title in (things | {Room: "Room"}).items():
        if get_origin(thing):  # An alias of a type.
            continue
        yield title, thing
        for name in dir(thing) if inspect.isclass(thing) else ():
            owner = next((base for base in thing.__mro__ if name in vars(base)), object)
            member = vars(owner).get(name)
            is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
            if name[0] != "_" and is_code and owner.__module__.startswith("worldkit"):
                yield f"{owner.__name__}.{name}", member


def unexplained(thing):
    if not (text := inspect.getdoc(thing) or "") or text.startswith(
        f"{getattr(thing, '__name__', '')}("
    ):
        return ["everything"]
    is_class = inspect.isclass(thing)
    # Users subclass these, or are handed them, and never call them.
    is_made = thing not in (*HANDED_OUT, Room, wk.ArenaState, wk.PlayerState, wk.WorldState)
    is_made &= not (isinstance(thing, EnumType) or getattr(thing, "_is_protocol", False))
    if is_class and not (is_made and inspect.isfunction(thing.__init__)):
        return []
    explained = re.findall(r"^([\w*, ]+?)(?: :.*)?\n    \S", text, re.MULTILINE)
    known = {name.strip(" *") for line in explained for name in line.split(",")}
    wanted = inspect.signature(thing).parameters if callable(thing) else ()
    return [name for name in wanted if name not in {*known, "self"}]


def test_every_public_name_explains_itself_and_its_parameters():
    missing = {name: unexplained(thing) for name, thing in documented_things()}
    assert {name: each for name, each in missing.items() if each} == {}


def test_a_setting_has_its_own_help():
    assert "stock" in wk.Arena.collapse_below.__doc__
    assert wk.Arena.collapse_below.__doc__ != wk.Arena.limit.__doc__
