import pytest

import worldkit as wk
from tests.worlds import Scripted, pond, still


def texts(messages):
    return [message.text for message in messages]


@pytest.fixture
def village():
    world, arena = pond(0, 0, 0)
    world.add_arena(still("far")).add_player(Scripted(), name="z")
    return world, arena


def inboxes(world):
    return {name: texts(player.arena.inbox_for(name)) for name, player in world.players.items()}


def test_a_message_arrives_when_its_turn_ends_and_stays_for_one(village):
    world, arena = village
    message = arena.send("a", "b", "psst")
    assert (message.sender, message.recipient, message.turn, message.kind) == (
        "a",
        "b",
        0,
        "private",
    )
    seen = []
    for _ in range(3):
        seen.append(arena.inbox_for("b"))
        world.tick()
    assert seen == [[], [message], []]
    assert world.messages().text.tolist() == ["psst"]


def test_broadcasts_and_announcements_stay_in_their_arena(village):
    world, arena = village
    arena.broadcast("a", "three each")
    arena.announce("drought")
    world.tick()
    both = ["three each", "drought"]
    assert inboxes(world) == {"a": ["drought"], "b": both, "c": both, "z": []}


def test_a_private_message_crosses_arenas_with_the_same_lag(village):
    world, _ = village
    message = world.route_cross_arena_message(world.players["a"].id, "z", "come over")
    assert (message.arena, inboxes(world)["z"]) == ("far", [])
    world.tick()
    assert inboxes(world) == {"a": [], "b": [], "c": [], "z": ["come over"]}


def test_agents_talk_through_their_decisions():
    talker = Scripted(
        wk.Decision(0, say="all", whisper=("b", "you")), wk.Decision(0, whisper={"b": "2"})
    )
    listener = Scripted()
    world, _ = pond(talker, listener)
    world.run_rounds(4)
    assert [texts(view.inbox) for view in listener.views] == [[], ["all", "you"], ["2"], []]
    assert world.messages()["round"].tolist() == [1, 1, 2]


def test_messages_sent_outside_a_world_come_along():
    arena = still("lake")
    arena.add_player(Scripted())
    arena.announce("early")
    world, _ = pond(1, 2)
    world.tick()
    world.add_arena(arena)
    world.tick()
    assert texts(arena.inbox_for("lake-0")) == world.messages().text.tolist() == ["early"]


def test_a_sender_has_to_be_in_the_arena(village):
    with pytest.raises(ValueError, match="'z' is in 'far', not in 'pond'"):
        village[1].broadcast("z", "hello")
