"""Rules, births and governance, as programs outside meet them."""

import tomllib

import pytest
import xarray as xr
from pettingzoo.test import parallel_api_test

import worldkit as wk
from tests.interop.answering import replying
from tests.interop.serving import Owner
from tests.worlds import events
from worldkit import engines, route_choices, rules, strategies
from worldkit.interop import HttpAgent, HttpMetaAgent, parallel_env
from worldkit.interop.server import limits


def fishery():
    world = wk.World(seed=2)
    for name in ("bay", "bank"):
        arena = world.add_arena(wk.Arena(name, engines.logistic(price=0)))
        arena.add_pact(3, fine=1)
    world.arenas["bay"].add_players(strategies.constant(2), 2)
    world.add_route("bay", "bank", probability=0.1, when=route_choices.expected_catch(1))
    world.add_rule(rules.market(2, 0.1))
    return world


def test_a_meta_agent_posts_the_snapshot_and_applies_the_reply(server):
    world = fishery()
    world.remove_route("bay->bank")
    world.add_meta_agent(HttpMetaAgent(server.url))
    reply = [{"kind": "SetPact", "pact": "pact-0", "arena": "bay", "quota": 1}]
    server.answer = replying([*reply, {"kind": "Retire", "player": "bay-1"}])
    world.tick()
    sent = server.requests[0].view
    assert (sent["format"], sent["round"], sent["state"]) == (1, 1, {"MarketPrice": {"price": 1.6}})
    assert 0 <= sent["seed"] < 2**31
    assert [arena["harvest"] for arena in sent["arenas"]] == [4, 0]
    assert (sent["players"][1]["name"], sent["players"][1]["wealth"]) == ("bay-1", 3.2)
    terms = {"quota": 3, "fine": 1, "monitoring": 1, "fee": 0, "escalation": 1, "fine_per_unit": 0}
    assert sent["pacts"][0] == {"name": "pact-0", "arena": "bay"} | terms
    assert (sent["treaties"], sent["aggregated"]["total_players"]) == ([], 2)
    assert (world.arenas["bay"].pacts["pact-0"].quota, list(world.players)) == (1, ["bay-0"])
    assert set(world.events().cause) == {"HttpMetaAgent"}


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ((b"", 500), "status 500"),
        ((b"[",), "not JSON"),
        (({},), "not a list"),
        (([3],), "Expected a dict"),
        (([{"kind": "SetStok"}],), "Did you mean 'SetStock'"),
        (
            ([{"kind": "Retire", "player": "bay-0"}, {"kind": "CloseArena", "arena": "by"}],),
            "'bay'",
        ),
    ],
)
def test_a_bad_reply_fails_the_round_or_with_a_fallback_changes_nothing(server, reply, problem):
    server.answer, world = replying(*reply), fishery()
    strict = world.add_meta_agent(HttpMetaAgent(server.url))
    with pytest.raises(wk.RoundError, match=f"HttpMetaAgent.*{problem}"):
        world.tick()
    world.remove_meta_agent(strict)
    world.add_meta_agent(HttpMetaAgent(server.url, fallback=True))
    with pytest.warns(RuntimeWarning, match=problem):
        xr.testing.assert_equal(world.run_rounds(2), fishery().run_rounds(2))
    assert events(world, "note", "round") == [(1,), (2,)]


def test_an_http_agent_sees_the_price_and_so_does_its_newborn(server):
    world = fishery()
    world.arenas["bank"].add_player(HttpAgent(server.url), name="remote")
    world.schedule(wk.Spawn("remote"), at=1)
    world.run_rounds(2)
    prices = [each.view["state"]["MarketPrice"]["price"] for each in server.requests]
    assert prices == pytest.approx([0, 1.4, 1.4])


@pytest.mark.parametrize("stages", [None, []])
def test_an_environment_drives_the_parent_only_and_pays_a_leavers_last_round(stages):
    world = fishery()
    world.remove_route("bay->bank")
    world.schedule(wk.Spawn("bay-0"), at=1)
    world.schedule(wk.Retire("bay-0"), at=2)
    env = parallel_env(world, players=["bay-0"], stages=stages)
    env.reset()
    assert env.step({"bay-0": 1})[1] == pytest.approx({"bay-0": 1.7})
    _, rewards, ended, _, _ = env.step({"bay-0": 1})
    assert (rewards, ended) == (pytest.approx({"bay-0": 1.5}), {"bay-0": True})
    assert env.world.to_dataset().total_harvest.values.tolist() == [0, 3, 5]
    assert {player.strategy for player in env.world.players.values()} == {strategies.constant(2)}


def test_an_environment_with_entry_and_surveys_keeps_pettingzoos_rules():
    world = fishery()
    world.add_rule(rules.entry_and_exit(threshold=1))
    world.add_rule(rules.survey_quota(), before=True)
    parallel_api_test(parallel_env(world, rounds=30, max_action=5))


def test_the_server_plays_rules_and_choices_and_removes_a_rule_by_id(client):
    world = fishery()
    world.add_rule(rules.entry_and_exit(threshold=1))
    owner = Owner.of(client, tomllib.loads(wk.scenarios.dumps(world)))
    summary = owner.ok("POST", "/rounds", {"n": 20})
    world.run_rounds(20)
    assert summary["aggregated"] == world.summary()["aggregated"]
    assert summary["routes"][0]["when"] == {"kind": "expected_catch", "margin": 1}
    early = owner.ok("POST", "/rules", {"rule": summary["rules"][0]["rule"], "before": True})
    owner.ok("DELETE", "/rules/rule-0")
    assert owner.ok("GET", "")["rules"] == [early, summary["rules"][1]]


def test_the_server_keeps_births_within_its_limit(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PLAYERS", 50)
    world = fishery()
    world.add_rule(rules.entry_and_exit(rate=1, threshold=-9))
    owner = Owner.of(client, tomllib.loads(wk.scenarios.dumps(world)))
    refusal = owner.request("POST", "/rounds", {"n": 20})
    assert (refusal.status_code, "the limit is 50" in refusal.text) == (409, True)
    assert owner.ok("GET", "")["aggregated"]["total_players"] == 32


def refusal_to_play(client, world, rounds=1):
    owner = Owner.of(client, tomllib.loads(wk.scenarios.dumps(world)))
    reply = owner.request("POST", "/rounds", {"n": rounds})
    assert (reply.status_code, owner.ok("GET", "")["global_clock"]) == (422, 0)
    return reply.text


def test_the_server_counts_the_updates_of_imitation_as_decisions(client):
    world = fishery()
    world.add_rule(rules.imitation(updates=150_000))
    world.add_rule(rules.imitation(updates=60_000))
    assert "210,000 decisions" in refusal_to_play(client, world)


def test_the_server_reckons_with_everybody_joining_the_longest_turn(client):
    world = wk.World()
    free = world.add_arena(wk.Arena("free"))
    world.add_arena(wk.Arena("strict")).add_stage("punish", engines.punishment())
    free.add_stage("choose", engines.join(["free", "strict"]))
    free.add_players(strategies.constant(1), 1000, stages="all")
    assert "999,000 decisions" in refusal_to_play(client, world)


def test_the_server_counts_the_record_of_choices(client):
    world = wk.World()
    towns = [world.add_arena(wk.Arena(f"town{number}")) for number in range(100)]
    towns[0].add_stage("choose", engines.join(towns))
    # Every town has a count for each of the 100 options, which is 400 MB in all.
    assert "256 MiB" in refusal_to_play(client, world, 5000)
