"""A class and language models' replies, as an earlier release stored them."""

import json
import shutil
from pathlib import Path

import pytest

import worldkit as wk
from tests.released.outside_worlds import games_with, outcome, rows_of, talking_lake, two_lakes
from worldkit.interop import LanguageModel

FIXTURES = Path(__file__).parents[1] / "fixtures"
NOTEBOOKS = Path(__file__).parents[2] / "notebooks"

pytestmark = pytest.mark.filterwarnings("ignore:Some actions are fallbacks")


def pinned(name):
    return json.loads((FIXTURES / name).read_text("utf-8"))


def test_a_played_class_gives_what_it_gave_each_time_it_is_opened(tmp_path):
    path = shutil.copy(FIXTURES / "class-1-played.sqlite", tmp_path)
    for _ in range(2):
        room = wk.host(two_lakes(), "students", rounds=4, path=path, port=0)
        room.close()
        added = ["arena", "student", "place", "stock", "payoff", "changes"]
        table = room.private_decisions.drop(columns=added)
        found = outcome(room.replay()) | {"columns": list(table), "decisions": rows_of(table)}
        assert found == pinned("class-1-played.json")


@pytest.mark.parametrize("offline", [True, False])
def test_replies_are_played_as_they_were_even_a_draft_and_an_outage(tmp_path, offline):
    path = Path(shutil.copy(FIXTURES / "replies-1.sqlite", tmp_path))
    for _ in range(2):
        fisher = LanguageModel(
            "mock", base_url="http://127.0.0.1:1/v1", replies=path, fallback=1, offline=offline
        )
        world = talking_lake(fisher)
        fallbacks = world.run_rounds(3).fallbacks.values.tolist()
        found = outcome(world) | {"fallbacks": fallbacks, "tokens": fisher.tokens}
        assert found == pinned("replies-1.json")
    if offline:
        assert path.read_bytes() == (FIXTURES / "replies-1.sqlite").read_bytes()


def test_a_snapshot_of_outside_agents_keeps_its_url_and_plays():
    snapshot = (FIXTURES / "outside-agents-1.snapshot").read_bytes()
    world = wk.World()
    with pytest.raises(wk.WorldkitError, match="run_source"):
        world.restore(snapshot)
    world.restore(snapshot, run_source=True)
    assert world.players["remote"].strategy.url == "http://name:word@127.0.0.1:1/decide?size=small"
    assert b"name:word" not in world.snapshot()
    # Nothing listens there, so both fall back.
    assert world.run_rounds(1).total_harvest[1] == 1 + 2


def test_the_lessons_recording_replays():
    fisher = LanguageModel(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        settings={"temperature": 0.7, "max_tokens": 200},
        fallback=0,
        replies=NOTEBOOKS / "smollm2-replies.sqlite",
        offline=True,
    )
    runs = wk.sweep(lambda: wk.scenarios.fishery(fisher), seeds=3, rounds=4, tables=True)
    asked = wk.tidy(runs.events).query("kind == 'note'").groupby("seed").value.sum()
    assert asked.tolist() == pytest.approx([5004.1, 221, 400])
    assert runs.fallbacks.isel(round=-1).values.tolist() == [1, 2, 0]
    assert (len(wk.tidy(runs.messages)), fisher.tokens) == (42, 18505)


@pytest.mark.parametrize("game", pinned("replies-1-games.json"))
def test_replies_are_found_by_their_old_prompts_and_judged_as_they_were(game):
    fisher = LanguageModel("mock", replies=FIXTURES / "replies-1-games.sqlite", offline=True)
    world = games_with(fisher)[game]
    world.run_rounds(2)
    found = outcome(world)
    found = {"totals": found["totals"], "player": found["players"][0], "notes": found["notes"]}
    assert found == pinned("replies-1-games.json")[game]
