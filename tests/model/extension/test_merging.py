import pytest

import worldkit as wk
from tests.ecs.parts import Brittle
from tests.model.extension.parts import Boat, Logbook, Talker, held, lakes, tax
from worldkit import strategies
from worldkit.components import Reputation


@pytest.fixture
def world():
    world = lakes(record="players")
    world.tick()
    return world


def test_a_merged_player_has_the_summed_wealth_and_is_otherwise_the_second(world):
    ada, bo = world.players.values()
    world.migrate_agent(bo, "marsh")
    pact = world.arenas["marsh"].add_pact(5, members=[bo])
    for player, value in [(ada, Logbook(["a"])), (bo, Logbook(["b"])), (bo, Boat(2))]:
        world.ecs.set(player.entity, value)
    world.ecs.set(bo.entity, Reputation(0.5))
    firm = world.merge_players(ada, "bo", name="firm")
    assert list(world.players) == ["firm"]
    assert (firm.wealth, firm.strategy, firm.reputation) == (34, strategies.constant(1), 0.5)
    assert (firm.arena.name, firm.label, list(pact.members)) == ("marsh", "modest", [firm])
    assert held(world, Boat) == {"firm": Boat(6)}
    assert held(world, Logbook) == {"firm": Logbook(["b"])}
    assert world.events()[["kind", "player", "target", "value"]].values.tolist()[1:] == [
        ["merged", "ada", "firm", 13],
        ["merged", "bo", "firm", 21],
    ]
    with pytest.raises(wk.StaleHandleError):
        _ = ada.entity
    world.register_system(tax)
    ds = world.run_rounds(1)
    assert ds.total_wealth.values.tolist() == [30, 34, 32]
    assert ds.player_wealth.fillna(-1).values[1:].tolist() == [[13, 21, -1], [-1, -1, 32]]


def test_a_split_gives_two_players_half_each(world):
    left, right = world.split_player("ada")
    assert list(world.players) == ["bo", "lake-0", "lake-1"]
    assert (left.wealth, right.wealth) == (6.5, 6.5)
    assert held(world, Boat) == {"lake-0": Boat(2), "lake-1": Boat(2)}
    assert world.events()["target"].tolist() == ["lake-0", "lake-1"]
    assert world.tick().aggregated["total_harvest"] == 7


def test_the_halves_draw_their_own_luck(world):
    world.players["ada"].update(strategy=strategies.uniform(0, 1))
    left, right = world.split_player("ada")
    world.tick()
    assert left.wealth != right.wealth
    assert world.players[left.id] is left


def test_python_agents_are_inherited_and_copied(world):
    class Mayor:
        def govern(self, snapshot):
            return []

    talker, mayor = Talker(), Mayor()
    player = world.arenas["lake"].add_player(talker, governance=mayor)
    left, right = world.split_player(world.merge_players("ada", player))
    assert (left.strategy, left.governance) == (talker, mayor)
    assert (type(right.strategy), type(right.governance)) == (Talker, Mayor)
    assert right.strategy is not talker
    assert right.governance is not mayor
    world.run_rounds(2)
    assert talker.heard == right.strategy.heard == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w: w.merge_players("ada", "ada"), wk.InvalidValueError, "themselves"),
        (lambda w: w.merge_players("ada", "boo"), wk.UnknownNameError, "Did you mean 'bo'"),
        (lambda w: w.merge_players("ada", "bo", name="bo"), wk.InvalidValueError, "already"),
        (lambda w: w.merge_players("ada", "bo"), ArithmeticError, "snapped"),
        (lambda w: w.split_player("ada"), wk.InvalidValueError, "max_players=2"),
    ],
)
def test_a_refusal_changes_nothing(world, call, error, message):
    world.arenas["lake"].update(max_players=2)
    for player in world.players.values():
        world.ecs.set(player.entity, Brittle())
    before = world.snapshot()
    with pytest.raises(error, match=message):
        call(world)
    assert world.snapshot() == before
