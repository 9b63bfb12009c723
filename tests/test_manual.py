"""The README's and the manual's examples run, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.execute_notebooks import LESSONS, PAPERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [PAGES[0], *(pytest.param(p, marks=pytest.mark.slow) for p in PAGES[1:] if examples(p))],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    # Like a notebook's cells, code given with -c has no file for worker processes to import.
    command = [sys.executable, "-c", "\n".join(examples(page))]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_index_lists_every_page_and_ci_runs_the_readmes_test_command():
    readme, script = PAGES[0].read_text("utf-8"), (ROOT / ".ci" / "run").read_text("utf-8")
    lists = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("index.md", "gallery.md")
    )
    everything = [*PAGES[1:], *LESSONS, *PAPERS]
    assert [page.name for page in everything if f"{page.name})" not in lists] == ["index.md"]
    command, on_windows = [line for line in readme.splitlines() if line.endswith("pytest")]
    assert on_windows.replace("\\Scripts\\", "/bin/").split("; ")[1:] == command.split(" && ")[1:]
    assert all(step in script for step in command.split(" && "))
