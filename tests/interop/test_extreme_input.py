"""Deep terms and huge numbers are taken or clearly refused, here and over HTTP."""

import json
from fractions import Fraction

import pytest

import worldkit as wk
from tests.interop.serving import Owner
from tests.interop.worlds import ponds
from worldkit import engines, strategies

JSON, TOML = ({"Content-Type": f"application/{each}"} for each in ("json", "toml"))
TREATY = {"name": "deep", "arenas": ["lake", "marsh"], "min_stock": 1}
SCENARIO = """format = 1
arenas = [{ name = "lake" }, { name = "marsh" }]
[[treaties]]
arenas = ["lake", "marsh"]
min_stock = 1
"""


def nested(depth, kind=list):
    terms = '"]}'
    for _ in range(depth):
        terms = [terms] if kind is list else {"a": terms}
    return terms


@pytest.mark.parametrize("terms", [nested(300), nested(500, dict), "\ud800"], ids=range(3))
def test_awkward_terms_are_served_as_they_were_sent(owner, terms, tmp_path):
    added = owner.ok("POST", "/treaties", TREATY | {"terms_json": json.dumps(terms)})
    assert added["terms"] == terms
    assert owner.ok("POST", "/rounds")["treaties"][-1]["terms"] == terms
    assert "deep" in owner.dataset(tmp_path).treaty


@pytest.mark.parametrize("depth", [501, 990, 100_000])
def test_deeper_terms_are_refused_in_any_form(owner, client, registry, depth):
    before, lists = owner.state(), "[" * depth + "]" * depth
    as_json = json.dumps(TREATY)[:-1] + f', "terms": {lists}}}'
    replies = [
        owner.request("POST", "/treaties", TREATY | {"terms_json": lists}),
        owner.request("POST", "/treaties", content=as_json, headers=JSON),
        client.post("/v1/worlds", content=f"{SCENARIO}terms = {lists}", headers=TOML),
        client.post("/v1/worlds", content=f"{SCENARIO}terms_json = '{lists}'", headers=TOML),
    ]
    assert [reply.status_code for reply in replies] == [422] * 4
    assert "limit is 500 levels" in replies[0].text
    assert (owner.state(), len(registry)) == (before, 1)
    world = ponds()
    with pytest.raises(wk.LimitError, match="limit is 500 levels"):
        world.add_treaty(["east", "west"], min_stock=1, terms=nested(depth))
    assert world.summary()["treaties"] == []


def test_dotted_keys_cannot_nest_terms_past_the_limit(client):
    terms = f"{{ {'a.' * 99}a = " * 6 + "1" + " }" * 6
    reply = client.post("/v1/worlds", content=f"{SCENARIO}terms = {terms}", headers=TOML)
    assert (reply.status_code, "limit is 500 levels" in reply.text) == (422, True)


@pytest.mark.parametrize("kind", [list, dict])
@pytest.mark.parametrize("depth", [100, 300, 500])
def test_deep_terms_from_python_are_saved_and_served(client, registry, depth, kind):
    world, terms = ponds(), nested(depth, kind)
    world.add_treaty(["east", "west"], min_stock=1, terms=terms, name="t")
    assert wk.scenarios.loads(wk.scenarios.dumps(world)).treaties["t"].terms == terms
    ticket = registry.add_world(world)
    summary = Owner(client, ticket.world_id, ticket.owner_key).ok("POST", "/rounds")
    assert summary["treaties"][0]["terms"] == terms


def test_terms_too_deep_for_a_script_are_refused_as_that():
    world = ponds()
    world.add_treaty(["east", "west"], min_stock=1, terms=nested(500))
    with pytest.raises(wk.LimitError, match="nested too deeply to be written"):
        world.to_code()


HEX = "0x" + "f" * 5000


@pytest.mark.parametrize(
    "lines",
    [
        f"seed = {HEX}",
        f"seed = {'9' * 5000}",
        f"record = {HEX}",
        f"arenas = [{HEX}]",
        f"arenas = [{{ name = 'a', stock = {HEX} }}]",
        f"arenas = [{{ name = 'a', pacts = [{{ quota = 1, members = [{HEX}] }}] }}]",
        f"arenas = [{{ name = 'a', engine = {{ kind = 'logistic', growth = [{HEX}] }} }}]",
        f"links = [{{ source = {HEX}, target = 'a', rate = 0.1 }}]",
        f"schedule = [{{ kind = 'SetStock', arena = 'a', value = 1, at = {HEX} }}]",
    ],
    ids=lambda lines: lines.replace("f" * 5000, "").replace("9" * 5000, "9"),
)
def test_a_huge_number_in_a_scenario_is_refused(client, lines):
    reply = client.post("/v1/worlds", content=f"format = 1\n{lines}", headers=TOML)
    assert (reply.status_code, len(reply.text) < 200) == (422, True)
    assert "digits" in reply.text
    assert "too large" in reply.text


@pytest.mark.parametrize("digits", [400, 4300, 5000])
def test_a_huge_number_in_json_or_a_query_is_refused(owner, client, digits):
    huge = "9" * digits
    drought = '{"kind": "SetStock", "arena": "lake", "value": 1}'
    replies = [
        client.post("/v1/worlds", content=f'{{"seed": {huge}}}', headers=JSON),
        owner.request("GET", f"/events?limit={huge}"),
        *(
            owner.request("POST", path, content=body, headers=JSON)
            for path, body in (
                ("/rounds", f'{{"n": {huge}}}'),
                ("/perturbations", f'{{"perturbations": [{drought}], "at": {huge}}}'),
                ("/arenas", f'{{"name": "sea", "stock": -{huge}}}'),
            )
        ),
    ]
    assert [reply.status_code for reply in replies] == [422] * 5
    assert owner.request("GET", f"/events?offset={huge}").status_code in (200, 422)


@pytest.mark.parametrize(
    "call",
    [
        lambda huge: wk.World(seed=huge),
        lambda huge: wk.World(seed=-huge),
        lambda huge: wk.World(huge),
        lambda huge: wk.World(record=huge),
        lambda huge: wk.World(portable_reputation=[huge]),
        lambda huge: ponds().fork(seed=huge),
        lambda huge: ponds().run_rounds(huge),
        lambda huge: ponds().add_arena(huge),
        lambda huge: ponds().add_link(huge, "east", rate=0.1),
        lambda huge: ponds().arenas["east"].add_players(strategies.constant(1), n=huge),
        lambda huge: ponds().schedule(wk.SetStock("east", 1), at=huge),
        lambda huge: engines.logistic(capacity=huge),
        lambda huge: wk.sweep(ponds, {}, seeds=1, rounds=huge),
    ],
)
def test_a_huge_number_in_python_is_refused_with_its_size(call):
    with pytest.raises(wk.WorldkitError, match="number of about 5,001 digits"):
        call(3 * 10**5000)


def test_so_is_a_huge_fraction():
    with pytest.raises(wk.InvalidValueError, match="too large for a float"):
        wk.Arena("lake", stock=Fraction(10**5000, 3))
