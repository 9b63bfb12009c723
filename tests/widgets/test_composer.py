import pytest
import xarray as xr

import worldkit as wk
from tests.widgets.worlds import dataset_of, river
from worldkit import engines, governance, scenarios, strategies
from worldkit.widgets import Composer


def assert_plays_alike(world, expected):
    xr.testing.assert_identical(world.fork().run_rounds(25), expected.run_rounds(25))


def test_a_world_composed_in_forms_equals_the_same_world_in_code(use):
    hands = use(Composer())
    hands.add("Arenas", "arena", {"Name": "lake", "Capacity": 200, "Noise": 0.1, "Stock": 150})
    settings = {"Serving order": "random", "Limit on actions": 9, "Collapse below": 1}
    settings |= {"Max turns": 20, "Max players": 30, "Imitation": 0.1, "Selection": 2}
    hands.add("Arenas", "arena", {"Name": "marsh", "Stock": "", "Engine": "geometric", **settings})
    group = {"Arena": "lake", "How many": 3, "Label": "cheats", "Starting wealth": 2}
    hands.add("Players", "group", {**group, "Strategy": "uniform", "Low": 2, "High": 8})
    hands.add(
        "Players", "group", {"Arena": "marsh", "Label": "", "Strategy": "constant", "Amount": 3}
    )
    hands.add("Links", "link", {"Source": "marsh", "Target": "lake", "Rate (0 to 1)": 0.1})
    route = {"Probability (0 to 1)": 0.1, "When": "always", "Cost": 1, "Min reputation": 0.5}
    hands.add("Routes", "route", {"Source": "marsh", "Target": "lake", **route})
    pact = {"Quota": 4, "Monitoring (0 to 1)": 0.5, "Fine": 2, "Escalation": 2, "Fee a turn": 0.1}
    hands.add(
        "Pacts", "pact", {"Arena": "lake", "Binds": "signed by cheats", "Name": "rule", **pact}
    )
    terms = {"Max joint harvest": 25, "Min stock in each": 10}
    hands.add("Treaties", "treaty", {"Parties": ("lake", "marsh"), "Name": "accord", **terms})
    hands.add("Meta-agents", "meta-agent", {"Exile to": "marsh", "After": 2})
    hands.add("Meta-agents", "meta-agent", {"Kind": "Moratorium", "Below": 0.2, "Reopen": 0.4})
    hands.add("Meta-agents", "meta-agent", {"Kind": "EnforceTreaties", "Rounds": 2, "Fine": 1})
    hands.add("Meta-agents", "meta-agent", {"Kind": "Redistribute", "Rate": 0.1})

    world = wk.World()
    lake = world.add_arena(wk.Arena("lake", engines.logistic(200, noise=0.1), stock=150))
    options = {"limit": 9, "collapse_below": 1, "max_turns": 20, "max_players": 30}
    options |= {"scheduler": "random", "imitation": 0.1, "selection": 2}
    marsh = world.add_arena(wk.Arena("marsh", engines.geometric(), **options))
    cheats = lake.add_players(strategies.uniform(2, 8), 3, wealth=2, label="cheats")
    marsh.add_players(strategies.constant(3), 3, wealth=2)
    world.add_link(marsh, lake, rate=0.1)
    world.add_route(marsh, lake, probability=0.1, when="always", cost=1, min_reputation=0.5)
    lake.add_pact(4, members=cheats, monitoring=0.5, fine=2, escalation=2, fee=0.1, name="rule")
    world.add_treaty([lake, marsh], max_harvest=25, min_stock=10, name="accord")
    world.add_meta_agent(governance.ExcludeViolators("marsh", after=2))
    world.add_meta_agent(governance.Moratorium(below=0.2, reopen=0.4))
    world.add_meta_agent(governance.EnforceTreaties(rounds=2, fine=1))
    world.add_meta_agent(governance.Redistribute(0.1))
    assert_plays_alike(hands.world, world)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)


@pytest.fixture
def governed():
    world = river()
    world.arenas["upper"].add_pact(5, fine=1, name="rule")
    world.add_treaty(["upper", "lower"], max_harvest=100, name="accord")
    world.add_meta_agent(governance.Redistribute(0.1))
    world.add_meta_agent(governance.ExcludeViolators("lower"))
    return world


def test_edits_act_at_once_on_the_users_own_world(use, governed):
    hands, upper = use(Composer(governed)), governed.arenas["upper"]
    hands.fill({"Growth": 0.3, "Stock": 500, "Limit on actions": 12})
    assert (upper.engine, upper.stock, upper.limit) == (engines.logistic(800, 0.3, 0.1), 500, 12)
    hands.fill({"Limit on actions": "", "Engine": "geometric"})
    assert (upper.engine, upper.limit) == (engines.geometric(capacity=800), None)
    hands.fill({"Edit": "Players", "How many": 5, "Fraction": 0.2})
    greedy = [each.strategy for each in upper.players.values() if each.label == "greedy"]
    assert greedy == [strategies.share(0.2)] * 5
    hands.fill({"How many": 1})
    assert len(upper.players) == 6
    hands.fill({"Edit": "Links", "Which": "middle → lower", "Rate (0 to 1)": 0.2})
    assert governed.links["middle->lower"].rate == 0.2
    hands.fill({"Edit": "Routes", "When": "better_paid"})
    assert governed.routes["upper->lower"].when == "better_paid"
    hands.fill({"Edit": "Pacts", "Fine": 7})
    assert upper.pacts["rule"].fine == 7
    hands.fill({"Edit": "Treaties", "Min stock in each": 50})
    assert governed.treaties["accord"].min_stock == 50
    hands.fill({"Edit": "Meta-agents", "Rate": 0.3})
    assert governed.meta_agents == (
        governance.Redistribute(0.3),
        governance.ExcludeViolators("lower"),
    )

    governed.run_rounds(10)
    xr.testing.assert_identical(dataset_of(hands.panel.to_code()), hands.panel.dataset)


@pytest.mark.parametrize(
    ("plural", "size"),
    [
        ("Arenas", lambda world: len(world.arenas)),
        ("Players", lambda world: len(world.players) / 3),
        ("Links", lambda world: len(world.links)),
        ("Routes", lambda world: len(world.routes)),
        ("Pacts", lambda world: len(world.arenas["upper"].pacts)),
        ("Treaties", lambda world: len(world.treaties)),
        ("Meta-agents", lambda world: len(world.meta_agents)),
    ],
)
def test_anything_can_be_removed_and_brought_back(use, governed, plural, size):
    hands, before, untouched = use(Composer(governed)), size(governed), governed.fork()
    hands.fill({"Edit": plural})
    hands.press("Remove")
    assert size(governed) == before - 1
    hands.press("Undo")
    assert_plays_alike(governed, untouched)


def test_a_full_arena_stays_full_when_its_capacity_is_raised_before_play(use):
    hands = use(Composer(river()))
    hands.fill({"Capacity": 1000})
    assert hands.shown("Stock") == "1000"


def test_an_engine_with_blanks_waits_until_they_are_filled(use):
    hands = use(Composer(river()))
    hands.fill({"Engine": "gordon_schaefer"}, refused="Fill in 'Catchability'")
    assert hands.world.arenas["upper"].engine.name == "logistic"
    hands.fill({"Catchability": 0.01, "Cost": 0.2})
    assert hands.world.arenas["upper"].engine == engines.gordon_schaefer(800, 0.4, 0.01, 1, 0.2)


@pytest.mark.parametrize(
    ("edit", "label", "typed", "reason"),
    [
        ("Arenas", "Capacity", "0,5", "needs a number such as 0.25"),
        ("Arenas", "Capacity", "nan", "needs a number"),
        ("Arenas", "Capacity", "-1", "capacity"),
        ("Arenas", "Stock", "900", "its capacity is 800"),
        ("Arenas", "Max turns", "2.5", "whole number"),
        ("Players", "How many", "0", "press Remove"),
        ("Players", "How many", "1e12", "limit"),
        ("Links", "Rate (0 to 1)", "5", "rate=5"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(use, edit, label, typed, reason):
    hands = use(Composer(river()))
    hands.fill({"Edit": edit})
    before = hands.shown(label)
    hands.fill({label: typed}, refused=reason)
    assert hands.shown(label) == before
    assert_plays_alike(hands.world, river())


def test_a_refused_addition_keeps_what_was_typed(use):
    hands = use(Composer(river()))
    hands.press("New arena")
    hands.fill({"Name": "upper", "Capacity": 77})
    hands.press("Add arena", refused="upper")
    assert (hands.shown("Capacity"), len(hands.world.arenas)) == ("77", 3)


def test_an_empty_world_says_what_is_missing(use):
    use(Composer()).add("Players", "group", {}, refused="nothing to choose under 'Arena'")


def test_clicking_the_map_selects_and_dropping_an_arena_links(use):
    hands = use(Composer(river()))
    hands.gesture("select", kind="route", id="upper->lower")
    assert (hands.shown("Edit"), hands.shown("Probability (0 to 1)")) == ("Routes", "0.02")
    hands.tab("World")
    hands.gesture("link", source="lower", target="upper")
    assert hands.shown("Which") == "lower → upper"
    assert hands.world.links["lower->upper"].rate == 0.05
    hands.gesture("link", source="lower", target="upper", refused="already there")


def test_a_users_own_strategy_gets_a_form_from_its_parameters(use):
    @wk.strategy(compiled=False)
    def seasonal(me, arena, rng, catches=(1.0, 2.0), head_start: int = 0):
        return catches[(arena.turn + head_start) % len(catches)]

    hands = use(Composer(river()))
    hands.add("Players", "group", {"Strategy": "seasonal", "Catches": "3, 4 5", "Head start": 1})
    assert hands.world.players["upper-8"].strategy == seasonal((3, 4, 5), 1)
    xr.testing.assert_equal(dataset_of(hands.panel.to_code()), hands.panel.dataset)


def test_python_agents_can_be_looked_at_and_replaced(use):
    class Bot:
        def decide(self, view):
            return 1.0

        def govern(self, snapshot):
            return []

    world = wk.World()
    world.add_arena(wk.Arena("lake")).add_players(Bot(), 2)
    world.add_meta_agent(Bot())
    hands = use(Composer(world))
    hands.fill({"Edit": "Meta-agents"})
    hands.press("Remove")
    hands.fill({"Edit": "Players"})
    assert hands.shown("Strategy") == "Bot (Python)"
    hands.fill({"Strategy": "constant"}, refused="Fill in 'Amount'")
    hands.fill({"Amount": 2})
    assert (world.players["lake-1"].strategy, world.meta_agents) == (strategies.constant(2), ())


@pytest.mark.parametrize("name", scenarios.EXAMPLES)
def test_an_example_opens_in_place_and_undo_brings_the_last_world_back(use, name):
    world = river(rate=0.3)
    hands = use(Composer(world))
    hands.tab("World")
    hands.fill({"Example world": name})
    hands.press("Open example")
    assert_plays_alike(world, scenarios.EXAMPLES[name]())
    hands.tab("Build")
    for plural in hands.options("Edit"):
        hands.fill({"Edit": plural})
    hands.press("Undo")
    assert_plays_alike(world, river(rate=0.3))


def test_a_scenario_file_is_saved_and_opened(use, tmp_path):
    hands, path = use(Composer(river())), tmp_path / "río.toml"
    hands.tab("World")
    hands.fill({"Seed": 3, "Scenario file": path})
    hands.press("Open file", refused="río.toml")
    hands.press("Save file")
    hands.press("New empty world")
    assert not hands.world.arenas
    hands.press("Open file")
    assert_plays_alike(hands.world, river().fork(seed=3))


def test_saving_over_a_strangers_file_takes_another_button(use, tmp_path):
    hands, path = use(Composer(river())), tmp_path / "notes.toml"
    path.write_text("my notes", "utf-8")
    hands.tab("World")
    hands.fill({"Scenario file": path})
    hands.press("Open file", refused="notes.toml")
    hands.press("Save file", refused="already exists")
    assert path.read_text("utf-8") == "my notes"
    hands.press("Save file", refused="already exists")
    hands.press("Replace file")
    assert_plays_alike(wk.load_scenario(path), river())


def test_players_who_are_added_to_a_group_play_its_stages(use):
    world = wk.World()
    lake = world.add_arena(wk.Arena("lake"))
    lake.add_stage("vote", engines.vote())
    lake.add_players(strategies.constant(1), n=2, stages={"vote": strategies.constant(2)})
    hands = use(Composer(world))
    hands.fill({"Edit": "Players", "How many": 5})
    assert hands.world.fork().run_rounds(1).arena_vote_action[1] == 10
