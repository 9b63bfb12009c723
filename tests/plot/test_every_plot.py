"""Promises that all the figures keep."""

import io
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
import xarray as xr
from matplotlib.colors import to_hex

from tests.plot.made_up import dataset
from worldkit import plot
from worldkit.errors import InvalidTypeError, InvalidValueError

pytestmark = pytest.mark.filterwarnings("error")

PLOTS = {
    "band": lambda ds, **options: plot.band(ds.arena_stock, **options),
    "phase": lambda ds, **options: plot.phase(ds.arena_stock, x="round", y="arena", **options),
    "network": plot.network,
    "migrations": plot.migrations,
    "facets": lambda ds: plot.band(ds.arena_stock.isel(arena=slice(6)), col="arena"),
    "dashboard": plot.dashboard,
}
every_plot = pytest.mark.parametrize("draw", PLOTS.values(), ids=PLOTS)


def drawn_text(drawn):
    """What a reader sees: mathematics is split into pieces in an SVG, and plain text is whole."""
    svg = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        drawn.figure.savefig(svg, format="svg")
    texts = ElementTree.fromstring(svg.getvalue()).iter("{http://www.w3.org/2000/svg}text")
    return [text.text for text in texts]


@every_plot
def test_names_are_drawn_as_typed_and_settings_are_left_alone(draw):
    names = ["_low_", "$1 or $2", r"$\nonsense$", 'Río, "alto"/2']
    before = dict(mpl.rcParams)
    assert set(names) <= set(drawn_text(draw(dataset(names, seed=range(3)))))
    assert dict(mpl.rcParams) == before


@every_plot
def test_an_empty_world_says_that_there_is_nothing_to_show(draw):
    assert {"Nothing to show", "No arenas", "Nobody moved"} & set(drawn_text(draw(dataset([]))))


@every_plot
def test_a_world_that_has_not_run_plots(draw):
    assert "upper" in drawn_text(
        draw(dataset(rounds=0).assign(arena_arrivals=lambda ds: ds.arena_players))
    )


@every_plot
def test_hundreds_of_arenas_plot_without_hundreds_of_names(draw):
    text = drawn_text(draw(dataset([f"reach-{number}" for number in range(200)], rounds=5)))
    assert sum(each.startswith("reach-") for each in text) <= 16


@pytest.mark.parametrize("name", ["band", "phase", "network", "migrations"])
def test_a_plot_draws_on_the_axes_it_is_given(name):
    _, ax = plt.subplots()
    assert PLOTS[name](dataset(), ax=ax) is ax
    assert ax.has_data()
    assert len(plt.get_fignums()) == 1


@pytest.mark.parametrize("draw", [plot.dashboard, plot.network, plot.migrations])
def test_a_whole_sweep_is_refused_with_the_way_to_pick_a_cell(draw):
    with pytest.raises(InvalidValueError, match=r"\.sel\(rate=0\.1\)"):
        draw(dataset(rate=[0.1, 0.2], seed=range(2)))
    assert not plt.get_fignums()


@pytest.mark.parametrize("name", ["band", "phase", "dashboard", "network", "migrations"])
def test_the_wrong_kind_of_input_is_named(name):
    with pytest.raises(InvalidTypeError, match=rf"{name}\(\) draws .* got list"):
        getattr(plot, name)([1, 2])


def test_an_arena_keeps_its_colour_in_every_figure():
    ds = dataset()
    upper, middle, lower = (to_hex(line.get_color()) for line in plot.dashboard(ds).lines)
    assert len({upper, middle, lower}) == 3
    turned = plot.band(ds.arena_stock.sel(arena=["lower", "upper"]))
    assert [to_hex(line.get_color()) for line in turned.lines] == [lower, upper]
    assert to_hex(plot.band(ds.arena_stock.sel(arena="middle")).lines[0].get_color()) == middle
    discs = plot.network(ds).collections[0]
    assert list(map(to_hex, discs.get_facecolor())) == [upper, middle, lower]
    assert to_hex(plot.migrations(ds).patches[2].get_facecolor()) == lower


def in_grey(line):
    # Matplotlib calls every pattern of one's own "--", and has no public way to read it.
    return str(line._unscaled_dash_pattern), line.get_marker()


@pytest.mark.parametrize("x", [[0, 1, 2], ["a", "b"], [5]], ids=["lines", "names", "one"])
@pytest.mark.parametrize("hue", ["arena", "branch", "rate"])
def test_fourteen_lines_differ_in_grey_and_their_legend_matches(hue, x):
    values = range(14) if hue == "rate" else list("abcdefghijklmn")
    ax = plot.band(xr.DataArray(1.0, [(hue, values), ("step", x)]), x="step")
    drawn = list(map(in_grey, ax.lines))
    assert len(set(drawn)) == 14
    assert list(map(in_grey, ax.get_legend().legend_handles)) == drawn


def test_a_dashboard_and_stacked_bars_read_in_grey():
    ds = dataset()
    stock, harvest, *_ = plot.dashboard(ds).figure.axes
    drawn = list(map(in_grey, stock.lines))
    assert len(set(drawn)) == 3
    assert list(map(in_grey, harvest.get_legend().legend_handles)) == drawn
    bars = plot.migrations(ds)
    hatches = [patch.get_hatch() for patch in bars.patches[:3]]
    assert len(set(hatches)) == 3
    assert [patch.get_hatch() for patch in bars.get_legend().legend_handles] == hatches


def test_a_branch_has_the_same_dashes_with_and_without_its_baseline():
    futures = xr.DataArray(1.0, [("branch", ["baseline", "ban", "fine"]), ("round", [0, 1])])
    _, *branches = map(in_grey, plot.band(futures).lines)
    assert list(map(in_grey, plot.band(futures.drop_sel(branch="baseline")).lines)) == branches


def test_a_chosen_colour_is_used_and_lines_of_one_colour_get_different_dashes():
    plot.arena_colors.update(upper="red", lower="red")
    upper, _, lower = plot.band(dataset().arena_stock).lines
    assert upper.get_color() == lower.get_color() == "red"
    assert upper.get_linestyle() != lower.get_linestyle()


@pytest.mark.parametrize(("width", "millimetres"), [("single", 89), ("double", 183), (120, 120)])
def test_on_paper_every_figure_has_the_columns_width(width, millimetres):
    before = dict(mpl.rcParams)
    with plot.paper(width):
        figures = [draw(dataset()).figure for draw in PLOTS.values()]
    assert [figure.get_figwidth() * 25.4 for figure in figures] == pytest.approx([millimetres] * 6)
    assert {label.get_fontsize() for label in figures[0].axes[0].get_yticklabels()} == {7}
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("width", ["wide", 3.5, float("nan"), None])
def test_paper_refuses_a_width_that_is_not_millimetres(width):
    with pytest.raises(InvalidValueError, match="millimetres"), plot.paper(width):
        pass
