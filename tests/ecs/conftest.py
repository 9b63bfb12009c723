import pytest

from tests.ecs.parts import DictStorage
from worldkit.ecs import LocalStorage, World


@pytest.fixture(params=[LocalStorage, DictStorage])
def world(request):
    """Every test that takes a world also shows that it needs only the `Storage` protocol."""
    return World(storage=request.param())
