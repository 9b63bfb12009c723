import os

import pytest

import worldkit as wk
from tests.interop.answering import answering
from tests.interop.serving import Owner, serving
from worldkit.interop import create_app
from worldkit.interop.server import examples


@pytest.fixture(autouse=True)
def _no_real_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    # With any such variable set, Python does not ask Windows or macOS for the system's proxy.
    monkeypatch.setenv("NO_PROXY", "unused.invalid")


@pytest.fixture
def server():
    with answering() as server:
        yield server


@pytest.fixture(scope="package")
def registry():
    return wk.WorldRegistry()


@pytest.fixture(scope="package")
def _served(registry):
    with serving(create_app(registry)) as client:
        yield client


@pytest.fixture
def client(_served, registry):
    yield _served
    for world in registry.list_worlds():
        registry.remove_world(world.id)


@pytest.fixture
def owner(client):
    """The owner of a world with one of everything."""
    owner = Owner.of(client, examples.WORLD)
    for section, entry in examples.ENTRIES.items():
        owner.ok("POST", "/" + section.replace("_", "-"), entry)
    return owner
