import matplotlib.pyplot as plt
import pytest

from worldkit import plot


@pytest.fixture(autouse=True)
def _fresh_figures():
    plt.switch_backend("Agg")
    plot.arena_colors.clear()
    yield
    plt.close("all")
