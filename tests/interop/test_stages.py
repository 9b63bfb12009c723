"""State, stages and networks, as outside players meet them."""

import tomllib

import pytest
import xarray as xr
from pettingzoo.test import parallel_api_test, parallel_seed_test

import worldkit as wk
from tests.games.parts import Mind, Weir
from tests.interop.serving import Owner
from worldkit import engines, strategies
from worldkit.interop import HttpAgent, parallel_env
from worldkit.strategies import constant


def council(**settings):
    world = wk.World(record="players")
    lake = world.add_arena(wk.Arena("lake", engines.logistic(noise=0.1), **settings))
    lake.add_stage("vote", engines.vote(), before=True)
    lake.add_stage("punish", engines.punishment())
    for name, ask in zip("abc", (1, 2, 9), strict=True):
        stages = {"vote": constant(ask + 2), "punish": strategies.punisher(0.5)}
        lake.add_player(constant(ask), name=name, stages=stages)
    return world


def test_an_http_agent_is_told_the_stage_and_the_state_and_can_aim(server):
    def answer(request):
        view = request.view
        aimed = {o["name"]: 0.5 * max(o["main_action"] - 1, 0) for o in view["others"]}
        request.reply(
            {"action": aimed if view["targeted"] else {"vote": 3, "main": 1}[view["stage"]]}
        )

    server.answer = answer
    world, expected = council(), council()
    for each in (world, expected):
        each.players["a"].set(Mind(turns=3))
        each.arenas["lake"].set(Weir(2))
    world.players["a"].update(strategy=HttpAgent(server.url), stages="all")
    xr.testing.assert_equal(world.run_rounds(3), expected.run_rounds(3))
    mind = {"trust": 0.5, "turns": 3, "wary": False, "seen": [[0] * 3] * 2}
    assert server.requests[0].view["state"] == {"Mind": mind, "Weir": {"height": 2}}


def test_an_http_agent_that_aims_at_a_stranger_plays_its_fallback(server):
    server.answer = lambda request: request.reply({"action": {"z": 1}})
    world = council()
    world.players["a"].update(stages={"punish": HttpAgent(server.url, fallback=0)})
    with pytest.warns(RuntimeWarning, match="No neighbour 'z'"):
        assert world.run_rounds(1).player_punish_action[1, 0] == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"in_order": True}, {"collapse_below": 60}])
def test_pettingzoos_own_tests_pass(settings):
    def make():
        return parallel_env(council(**settings), players=["a", "c"], rounds=8, max_action=20)

    parallel_api_test(make())
    parallel_seed_test(make)


@pytest.mark.parametrize("stages", [None, ["punish"], []])
def test_a_policy_that_plays_as_the_strategies_do_gives_their_run(stages):
    world = council()
    world.arenas["lake"].set(Weir(2))
    env = parallel_env(world, players=["a", "b"], rounds=4, stages=stages)
    observations, infos = env.reset()
    earned, asked = 0.0, []
    while env.agents:
        actions = {}
        for name, ask in (("a", 1), ("b", 2)):
            seen = dict(zip(env.observation_names, observations[name], strict=True))
            assert (seen[f"in_{infos[name]['stage']}"], seen["arena_height"]) == (1, 2)
            points = 0.5 * max(seen.get("other_main_action", 0) - seen["main_action"], 0)
            actions[name] = {"vote": ask + 2, "main": ask, "punish": points}[infos[name]["stage"]]
        asked.append((infos["a"]["stage"], infos["a"]["target"]))
        observations, rewards, _, _, infos = env.step(actions)
        earned += rewards["a"]
    turn = [("vote", None), ("main", None), ("punish", "b"), ("punish", "c")]
    assert asked == [each for each in turn if stages is None or each[0] in ("main", *stages)] * 4
    xr.testing.assert_equal(env.world.to_dataset(), world.run_rounds(4))
    assert earned == pytest.approx(world.players["a"].wealth)
    xr.testing.assert_equal(env.world.run_rounds(1), world.run_rounds(1))


def test_in_order_only_one_agent_is_asked_at_a_time_and_a_refusal_changes_nothing():
    env = parallel_env(council(in_order=True), players=["a", "b"], stages=[])
    _, infos = env.reset()
    assert [info["stage"] for info in infos.values()] == ["main", None]
    with pytest.raises(wk.UnknownNameError):
        env.step({"a": wk.Decision(3, sign="club"), "b": 0})
    observations, *_, infos = env.step({"a": 3, "b": 0})
    assert [info["stage"] for info in infos.values()] == [None, "main"]
    assert observations["b"][env.observation_names.index("asked")] == 3


def test_the_server_builds_and_plays_stages_and_networks(client, tmp_path):
    world = council()
    world.arenas["lake"].set_network([("a", "c"), ("b", "c")])
    owner = Owner.of(client, tomllib.loads(wk.scenarios.dumps(world)))
    assert owner.ok("POST", "/rounds", {"n": 5})["arenas"][0]["stages"] == ["vote", "punish"]
    (tmp_path / "run.nc").write_bytes(owner.request("GET", "/dataset").content)
    xr.testing.assert_identical(wk.load(tmp_path / "run.nc"), world.run_rounds(5))


def test_the_server_refuses_users_state_and_too_many_decisions(client):
    owner = Owner.of(client, {})
    reply = owner.request("POST", "/arenas", {"name": "x", "state": {"Weir": {"height": 1}}})
    assert (reply.status_code, "No state 'Weir'" in reply.text) == (422, True)
    crowd = [{"n": 1000, "strategy": {"kind": "constant", "amount": 0}}]
    stages = [{"name": "punish", "engine": "punishment"}]
    owner.ok("POST", "/arenas", {"name": "x", "players": crowd, "stages": stages})
    reply = owner.request("POST", "/rounds", {"n": 1})
    assert (reply.status_code, "999,000 decisions" in reply.text) == (422, True)
