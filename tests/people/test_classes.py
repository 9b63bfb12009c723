"""A class is retraced as it was played, and a table from another game is refused."""

import pytest

import worldkit as wk
from tests.classroom.people import Pupil, Teacher
from tests.people.subjects import game, partners
from worldkit import engines, rules, strategies

STEADY = {"all": strategies.constant}
CHANGES = [
    [{"kind": "ScaleStock", "factor": 0.5}, {"kind": "SetLimit", "limit": 3}],
    [{"kind": "SetParameter", "name": "growth", "value": 0.1}] * 2,
    [{"kind": "SetParameter", "name": "cost", "value": 2, "stage": "punish"}],
    [{"kind": "SetLimit", "limit": None}],
    [],
]


class Spy:
    """The stock and the last payoff of whoever was asked, as a type saw them."""

    def __init__(self):
        self.seen = seen = set()

        @wk.strategy(compiled=False)
        def spy(me, arena, rng):
            seen.add((round(arena.stock, 6), round(me.last_payoff, 6)))
            return 2.0

        self.types = {"spy": spy()}


def lakes(growth=0.4):
    world = wk.World(record="players", seed=2)
    for name in ("near", "far"):
        lake = world.add_arena(wk.Arena(name, engines.logistic(growth=growth), stock=60))
        lake.add_players(strategies.constant(2), 2)
        lake.add_stage("punish", engines.punishment())
    world.add_link("far", "near", rate=0.1)
    return world


@pytest.fixture(scope="module")
def changed_class(tmp_path_factory):
    path = tmp_path_factory.mktemp("class") / "class.sqlite"
    room = wk.host(lakes(), ["near-0"], rounds=len(CHANGES), path=path)
    try:
        ada = Pupil(room.url, "Ada")
        teacher = Teacher(room.teacher_url)
        teacher.steer(phase="playing")
        for number, changes in enumerate(CHANGES):
            ada.page(2 * number)
            for change in changes:
                teacher.steer(perturb=change | {"arena": ""})
            assert ada.play(2 * number, [5, 3, 1, 2, 6][number]).is_success
            assert ada.play(2 * number + 1, {"near-1": 1}).is_success
        ada.page(99)
    finally:
        room.close()
    return room


def test_a_type_sees_what_the_class_saw_after_the_teachers_changes(changed_class, tmp_path):
    played = changed_class.dataset
    stocks = played.arena_stock.sel(arena="near").values[:-1] * [1, 0.5, 1, 1, 1]
    payoffs = played.player_payoff.sel(player="near-0").fillna(0).values[:-1]
    changed_class.decisions.to_csv(tmp_path / "class.csv", index=False)
    spy = Spy()
    wk.fit_choices(tmp_path / "class.csv", lakes(), spy.types, starts=1)
    assert spy.seen >= set(zip(stocks.round(6), payoffs.round(6), strict=True))


@pytest.mark.parametrize(
    ("dropped", "growth", "message"),
    [
        (["changes"], 0.4, "row 4: The stock is .* in round 2, but .* column `changes`"),
        (["changes", "stock"], 0.4, "row 8: The payoff is 0 in round 4, but .* gives 1"),
        ([], 0.3, "row 4: The stock is .* Pass the world that was hosted"),
    ],
)
def test_a_class_that_comes_out_otherwise_is_refused(changed_class, dropped, growth, message):
    with pytest.raises(wk.FormatError, match=message):
        wk.fit_choices(changed_class.decisions.drop(columns=dropped), lakes(growth), STEADY)


@pytest.mark.parametrize(
    "cell",
    ["half", '[{"kind": "Retire"}]', '[{"kind": "SetStock", "arena": "sea", "value": \'-1}]'],
)
def test_a_change_that_cannot_be_made_is_refused_with_its_row(changed_class, cell):
    table = changed_class.decisions
    table.loc[8, "changes"] = cell
    with pytest.raises(wk.FormatError, match=r"row 10: .*changes"):
        wk.fit_choices(table, lakes(), STEADY)


def test_a_class_beside_players_who_imitate_is_refused(changed_class):
    world = lakes()
    world.add_rule(rules.imitation())
    with pytest.raises(wk.InvalidValueError, match="not in the table imitate"):
        wk.fit_choices(changed_class.decisions, world, STEADY)


def test_strangers_are_served_in_the_order_in_which_they_were_dealt(tmp_path):
    world = wk.World(seed=1)
    for name in "ab":
        lake = wk.Arena(name, engines.logistic(), stock=6, scheduler="sequential")
        world.add_arena(lake).add_players(strategies.constant(1), 2)
    world.add_rule(rules.rematch())
    room = wk.host(world, rounds=3, path=tmp_path / "class.sqlite")
    try:
        pupils = [Pupil(room.url, name) for name in "wxyz"]
        Teacher(room.teacher_url).steer(phase="playing")
        for step in range(3):
            for pupil in pupils:
                assert pupil.play(step, 1.5).is_success
        pupils[0].page(9)
    finally:
        room.close()
    assert len(wk.fit_choices(room.decisions, world, STEADY, starts=1).decisions) == 12
    with pytest.raises(wk.FormatError, match="The payoff is"):
        wk.fit_choices(room.decisions.drop(columns="place"), world, STEADY)


def paid(multiplier):
    table = partners(0, groups=3, rounds=3)
    pots = table.groupby(["group", "round"])["action"].transform("sum")
    return table.assign(payoff=20 - table["action"] + multiplier * pots / 4)


@pytest.mark.parametrize("digits", [0, 2, 15])
def test_a_laboratorys_payoffs_tell_whether_it_played_this_game(digits):
    rounded = {"payoff": digits}
    wk.fit_choices(paid(1.6).round(rounded), game(), STEADY, starts=1)
    with pytest.raises(wk.FormatError, match=r"row 2: The payoff is .*'payoff': None"):
        wk.fit_choices(paid(2).round(rounded), game(), STEADY)
    wk.fit_choices(paid(2), game(), STEADY, starts=1, columns={"payoff": None})


def test_payoffs_that_depend_on_chance_tell_nothing():
    world = game()
    world.arenas["lab"].add_pact(5, monitoring=0.5, fine=4)
    assert len(wk.fit_choices(paid(1.6), world, STEADY, starts=1).decisions) == 36
