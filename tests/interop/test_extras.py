import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import worldkit as wk
from worldkit import cli

ROOT = Path(__file__).parents[2]


def test_importing_worldkit_and_interop_loads_no_extra():
    code = "import sys, worldkit.interop, worldkit.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "worldkit.interop" in loaded
    assert not {"httpx", "fastapi", "uvicorn", "pettingzoo", "gymnasium"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "package", "extra"),
    [
        ("HttpAgent", "httpx", "http"),
        ("parallel_env", "pettingzoo", "pettingzoo"),
        ("create_app", "fastapi", "server"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(name, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf'needs {package}.* clone .*pip install "\.\[{extra}]"'):
        getattr(wk.interop, name)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert any(each.startswith(package) for each in project["optional-dependencies"][extra])


def test_serve_says_how_to_install_its_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert cli.main(["serve"]) == 1
    assert 'pip install ".[server]"' in capsys.readouterr().err
