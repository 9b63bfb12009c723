import pytest

import worldkit as wk
from tests.interop.serving import Owner, serving
from worldkit.interop import create_app
from worldkit.interop.server import examples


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
