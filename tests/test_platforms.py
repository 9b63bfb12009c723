"""What can be checked on any one system about the others."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NEEDS = [
    Requirement(each)
    for listed in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for each in listed
]
# Each is required by the package that it extends, whose own interface hands us its types.
COME_WITH = {
    "starlette": "fastapi",
    "pyproj": "geopandas",
    "gymnasium": "pettingzoo",
    "ipython": "ipywidgets",
    "pydantic-core": "pydantic",
}
POSIX_ONLY = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}


def trees(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in paths}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def plain(name):
    return name.lower().replace("_", "-")


@pytest.mark.slow
def test_all_that_the_package_imports_is_declared():
    names = {name for tree in trees("worldkit").values() for name in imported(ast.walk(tree))}
    providers = packages_distributions()
    used = {plain(providers[name][0]) for name in names - sys.stdlib_module_names - {"worldkit"}}
    assert {COME_WITH.get(name, name) for name in used} - {plain(n.name) for n in NEEDS} == set()


def test_conda_asks_for_the_versions_that_pip_does():
    text = (ROOT / "environment.yml").read_text("utf-8")
    conda = {
        re.sub("-(core|base)$", "", name): SpecifierSet(versions)
        for name, versions in re.findall(r"- ([\w-]+)([<>].*)", text)
    }
    left_out = ("pettingzoo", PROJECT["name"])
    pip = {n.name: n.specifier for n in NEEDS if not n.marker and n.name not in left_out}
    assert conda == pip | {"python": SpecifierSet(PROJECT["requires-python"])}


def test_an_intel_mac_is_given_a_numba_that_has_wheels_for_it():
    mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    needs = [n for n in NEEDS if n.name == "numba" and (not n.marker or n.marker.evaluate(mac))]
    assert [all(each in n.specifier for n in needs) for each in ("0.62.1", "0.63")] == [True, False]


@pytest.mark.parametrize("folder", ["worldkit", "tests"])
def test_no_module_needs_posix_or_leaves_an_encoding_to_the_system(folder):
    for path, tree in trees(folder).items():
        assert not POSIX_ONLY.intersection(imported(tree.body)), path
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            needed = {"read_text": 1, "write_text": 2}.get(getattr(call.func, "attr", ""), 0)
            named = any(each.arg == "encoding" for each in call.keywords)
            assert named or len(call.args) >= needed, f"{path}:{call.lineno}"
