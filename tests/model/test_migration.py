import pytest

import worldkit as wk
from tests.worlds import Governor, Scripted, events, state_of, still, world_of
from worldkit import strategies


def traveller(**options):
    world = world_of("home", still("away", max_players=1), "shut", record="players", **options)
    world.arenas["shut"].close()
    home = world.arenas["home"]
    player = home.add_player(strategies.replay([5, 6, 7]), name="rover", governance=Governor())
    home.add_player(strategies.constant(0), name="stayer")
    home.add_pact(1, members=[player], fine=1)
    home.announce("welcome")
    world.tick()
    return world, player


def test_the_same_player_arrives_with_wealth_memory_history_and_governance():
    world, player = traveller()
    id, governor = player.id, player.governance
    assert world.migrate_agent(id, "away") == wk.Migration(id, "home", "away", 1, 1, 4)
    world.tick()
    assert world.arenas["away"].players["rover"] is player
    assert (player.id, player.governance) == (id, governor)
    assert player.history.wealth.tolist() == [0, 4, 10]
    assert list(governor.seen[-1].arenas) == ["away"]


def test_reputation_signatures_and_inbox_stay_behind():
    world, player = traveller()
    home = player.arena
    assert (player.offences, len(home.inbox_for(player))) == (1, 1)
    world.migrate_agent(player, "away")
    assert (player.reputation, player.offences, player.arena.inbox_for(player)) == (1, 0, [])
    assert home.pacts["pact-0"].absentees == (player,)
    world.migrate_agent(player, home)
    assert home.inbox_for(player) == []
    assert list(home.players) == ["stayer", "rover"]


def test_reputation_can_be_made_portable():
    world, player = traveller(portable_reputation=True)
    world.migrate_agent(player, "away")
    assert (player.reputation, player.offences) == (pytest.approx(0.8), 1)


@pytest.mark.parametrize(
    ("to", "reason"),
    [("home", "already there"), ("shut", "closed"), ("away", "full"), (None, "within a world")],
)
def test_a_refused_move_leaves_the_player_where_they_were(to, reason):
    world, player = traveller()
    world.migrate_agent("stayer", "away")
    before = state_of(world)
    with pytest.raises(wk.MigrationError, match=reason):
        world.migrate_agent(player, to or world_of("away").arenas["away"])
    assert state_of(world) == before


def test_perturbations_are_all_or_nothing():
    world, _ = traveller()
    before = state_of(world)
    with pytest.raises(wk.MigrationError, match="'stayer' cannot move to 'away'"):
        world.perturb(
            wk.SetStock("home", 1), wk.Exclude("rover", "away"), wk.Migrate("stayer", "away")
        )
    assert state_of(world) == before


def test_a_refusal_to_a_schedule_or_meta_agent_is_logged_and_the_run_goes_on():
    world, _ = traveller()
    world.schedule(wk.Migrate("rover", "shut"), at=2)
    world.add_meta_agent(Governor({2: [wk.Migrate("rover", "elsewhere")]}))
    world.run_rounds(2)
    assert events(world, "refused", "round", "player", "target", "cause") == [
        (2, "rover", "elsewhere", "Governor: it names something that is not in the world"),
        (2, "rover", "shut", "schedule: the arena is closed"),
    ]


def test_one_moved_there_and_back_in_a_round_is_seated_last():
    world = world_of("home", "away")
    world.arenas["home"].add_players(Scripted(), 3)
    world.schedule(wk.Migrate("home-0", "away"), wk.Migrate("home-0", "home"), at=1)
    world.tick()
    assert list(world.arenas["home"].players) == ["home-1", "home-2", "home-0"]


def test_newcomers_are_seated_in_the_order_of_their_last_moves():
    world = world_of("home", "halfway", "away")
    for name in "abcd":
        world.arenas["home"].add_player(strategies.constant(0), name=name)
    for name, to in [("a", "away"), ("b", "away"), ("a", "halfway"), ("c", "away"), ("a", "away")]:
        world.schedule(wk.Migrate(name, to), at=1)
    world.tick()
    seated = {name: "".join(arena.players) for name, arena in world.arenas.items()}
    assert seated == {"home": "d", "halfway": "", "away": "bca"}
