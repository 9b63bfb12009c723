"""Sphinx's settings. The Markdown stays plain, so what only the site needs is added here."""

import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

from sphinx.addnodes import pending_xref

import worldkit as wk
from worldkit.interop.classroom.room import Room

project, release = "worldkit", wk.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "worldkit", False
exclude_patterns = ["_build"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
# nbval has checked the outputs that the notebooks hold.
nb_execution_mode = "off"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False

DOCS = Path(__file__).parent
MODULES = "strategies engines rules route_choices governance landscapes scenarios plot widgets"
MODULES = [*MODULES.split(), "interop", "components", "ecs", "ecs.scheduling", "ecs.storage"]


def entry(module, name, thing):
    if isinstance(thing, wk.Definition):
        return f".. autofunction:: {module}.{name}{inspect.signature(thing)}\n"
    if inspect.isclass(thing):
        # What a panel has from ipywidgets, or a tuple from Python, is documented there.
        ours = [base for base in thing.__mro__ if base.__module__.startswith("worldkit")]
        members = sorted({each for base in ours for each in vars(base) if each[0] != "_"})
        members = [each for each in members if each not in getattr(thing, "_fields", ())]
        listed = f"   :members: {', '.join(members)}\n   :inherited-members:\n" * bool(members)
        return f".. autoclass:: {module}.{name}\n{listed}"
    return f".. autofunction:: {module}.{name}\n" if inspect.isfunction(thing) else ""


def write_reference():
    shutil.rmtree(folder := DOCS / "reference", ignore_errors=True)
    folder.mkdir()
    shown = set()
    for title in ("worldkit", *(f"worldkit.{each}" for each in MODULES)):
        module = import_module(title)
        things = {name: getattr(module, name) for name in sorted(module.__all__)}
        # Sphinx gives a class one home, though two modules may export it.
        entries = [entry(title, name, it) for name, it in things.items() if id(it) not in shown]
        shown |= {id(thing) for thing in things.values() if inspect.isclass(thing)}
        entries += [entry(Room.__module__, "Room", Room)] * (module is wk)
        text = "\n".join([title, "=" * len(title), "", module.__doc__ or "", "", *entries])
        (folder / f"{title}.rst").write_text(text, "utf-8")


def contents(caption, pages):
    return "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""])


def adapt(app, name, source):
    """Point links at the notebooks' copies, and make each list of links a table of contents."""
    is_notebook = name.startswith("notebooks/")
    text = source[0].replace("../docs/", "../") if is_notebook else source[0]
    text = text.replace("](../notebooks/", "](notebooks/")
    if name in ("index", "gallery"):
        for section in text.split("\n## ")[1:] if name == "index" else [text]:
            pages = dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.(?:md|ipynb)\)", section))
            text += "\n" + contents(section.splitlines()[0].strip("# "), pages)
    if name == "index":
        text += contents(
            "Reference", ["reference/worldkit", *(f"reference/worldkit.{m}" for m in MODULES)]
        )
    source[0] = text


def link_types(app, doctree):
    """Link a type's name exactly. Sphinx's own search cannot choose between the two `World`s."""
    home = "worldkit.ecs" if "worldkit.ecs" in app.env.docname else "worldkit"
    for link in doctree.findall(pending_xref):
        if link.get("refdomain") == "py" and link["reftarget"] in import_module(home).__all__:
            link["reftarget"] = f"{home}.{link['reftarget']}"
        elif link.get("refdomain") == "py" and link["reftarget"].islower():
            link.attributes.pop("refspecific", None)


def setup(app):
    shutil.rmtree(DOCS / "notebooks", ignore_errors=True)
    only_notebooks = shutil.ignore_patterns(".*", "output", "*.csv", "*.sqlite")
    shutil.copytree(DOCS.parent / "notebooks", DOCS / "notebooks", ignore=only_notebooks)
    write_reference()
    app.connect("source-read", adapt)
    app.connect("doctree-read", link_types)
