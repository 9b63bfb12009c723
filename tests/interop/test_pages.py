"""A page has the right rows, and costs what they cost."""

import tracemalloc

import pytest

import worldkit as wk
from tests.interop.serving import Owner
from worldkit import strategies


def busy(players, rounds):
    """Everybody is caught in every round, and there is a message for each player."""
    world = wk.World()
    lake = world.add_arena(wk.Arena("lake", wk.engines.logistic(capacity=1e9)))
    lake.add_players(strategies.constant(2), n=players)
    lake.add_pact(1, monitoring=1, fine=1)
    for number in range(players):
        lake.announce(f"Message {number}")
    world.run_rounds(rounds)
    return world


def owning(client, registry, world):
    ticket = registry.add_world(world)
    return Owner(client, ticket.world_id, ticket.owner_key)


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("some_left", [False, True])
def test_pages_add_up_to_the_whole(client, registry, some_left):
    world = busy(7, 2)
    for amount in range(5):
        world.arenas["lake"].add_player(strategies.share(amount / 10))
    if some_left:
        world.merge_players("lake-1", "lake-4")
    owner = owning(client, registry, world)
    players = world.players_frame().reset_index()
    frames = {"players": players, "events": world.events(), "messages": world.messages()}
    for name, frame in frames.items():
        pages = [owner.ok("GET", f"/{name}?offset={n}&limit=3") for n in range(0, 21, 3)]
        assert {page["total"] for page in pages} == {len(frame)}
        rows = [row for page in pages for row in page[name]]
        assert rows == frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.mark.parametrize("path", ["/players", "/events", "/messages"])
def test_one_row_of_a_large_world_takes_no_more_memory_than_of_a_small_one(client, registry, path):
    small, large = (owning(client, registry, busy(n, 5)) for n in (10, 30_000))
    peaks = [peak_bytes(lambda o=each: o.ok("GET", f"{path}?limit=1")) for each in (small, large)]
    assert peaks[1] < peaks[0] + 200_000


def test_events_are_counted_against_the_limit_without_being_built(client, registry):
    owner = owning(client, registry, busy(10_000, 20))
    replies = []
    peak = peak_bytes(lambda: replies.append(owner.request("POST", "/rounds", {"n": 10_000})))
    # 256 MiB hold 838 rounds of 10,000 events of 32 bytes, and 20 have been played.
    assert "Ask for 818 or fewer" in replies[-1].text
    assert peak < 2_000_000
