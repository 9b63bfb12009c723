import pytest

from tests.widgets.hands import Hands


@pytest.fixture
def use():
    """Gives hands on a panel, and closes the panel afterwards."""
    panels = []

    def hands(panel):
        panels.append(panel)
        return Hands(panel)

    yield hands
    for panel in panels:
        panel.close()
