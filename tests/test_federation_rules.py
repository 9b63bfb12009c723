"""Each rule of a federation of arenas, beside the test that shows it."""

import re
from pathlib import Path

import pytest

COMPOSITION, RUNNING = "model/test_composition", "model/test_running"
MIGRATION, MESSAGES = "model/test_migration", "model/test_messages"
LINKS, GOVERNANCE = "kernel/test_links", "model/test_governance"
REGISTRIES, LOGS = "model/test_registries", "results/test_logs"

# (rule, file, the start of the test's name)
RULES = [
    # Composition
    ("Arenas are shared with the world, never cloned", COMPOSITION, "a_world_holds_arenas"),
    ("An arena keeps its own engine", "kernel/test_turn", "engines_follow"),
    ("An arena keeps its own scheduler", "kernel/test_turn", "sequential_asks"),
    ("Removal leaves the arena whole", COMPOSITION, "removal_detaches"),
    ("Removal drops its links and treaties", COMPOSITION, "removal_detaches"),
    ("Arenas, links and treaties are kept by id", COMPOSITION, "the_collections_are_live"),
    ("Meta-agents are kept in order", GOVERNANCE, "all_see_one_snapshot"),
    ("A treaty is only a record of terms", "kernel/test_pacts", "a_treaty_records_breaches"),
    ("An unplayed arena may change worlds", COMPOSITION, "an_arena_that_has_not_played"),
    ("A played arena may not", COMPOSITION, "an_arena_that_has_played"),
    ("A turn log is never orphaned", COMPOSITION, "an_arena_with_a_turn_log"),
    # Links
    ("Outflow, inflow and spillage", LINKS, "what_the_target_has_no_room"),
    ("Links run after every arena's turn", GOVERNANCE, "all_see_one_snapshot"),
    ("Links read stocks first and write them second", LINKS, "all_links_read"),
    ("Links from one source are deterministic", LINKS, "the_order_of_links"),
    ("Links work with any engine", "model/test_properties", "the_books_balance"),
    ("Links skip closed arenas", LINKS, "a_closed_arena_takes_no_part"),
    ("The only type of link is resource", COMPOSITION, "a_refusal_names_its_cause"),
    # Migration
    ("The very same player arrives", MIGRATION, "the_same_player_arrives"),
    ("Wealth, memory, governance, history and UUID go along", MIGRATION, "the_same_player_arrives"),
    ("The result has both arenas, both turns and the wealth", MIGRATION, "the_same_player_arrives"),
    ("A signatory becomes an absentee", "kernel/test_pacts", "a_signature_binds_only"),
    ("Reputation resets and the inbox is dropped", MIGRATION, "reputation_signatures_and_inbox"),
    ("A failed move is rolled back", MIGRATION, "a_refused_move_leaves"),
    ("No move to the same arena or another world", MIGRATION, "a_refused_move_leaves"),
    ("Violators are excluded to a junk arena", GOVERNANCE, "the_events_say_why"),
    # Messages
    ("A private message crosses arenas, a turn late", MESSAGES, "a_private_message_crosses"),
    ("The lag is the same within an arena", MESSAGES, "a_message_arrives_when"),
    ("Broadcasts and announcements stay local", MESSAGES, "broadcasts_and_announcements"),
    # The lifecycle
    ("Idle, running, closed, with a global clock", RUNNING, "a_world_goes_from_idle"),
    ("Arenas take their turns concurrently", "model/test_agents", "async_agents_of_all_arenas"),
    ("A tick can be awaited", "model/test_agents", "ticking_works_under"),
    ("Meta-agents see the state after the links", GOVERNANCE, "all_see_one_snapshot"),
    ("Meta-agents issue perturbations", GOVERNANCE, "a_perturbation_does_the_same"),
    ("The world closes when all its arenas have", RUNNING, "a_world_closes_itself"),
    ("A closed world still has a summary", RUNNING, "a_world_closes_itself"),
    ("The summary is JSON, and each tick has its totals", RUNNING, "the_summary_is_json"),
    # Registries and logs
    ("Worlds are created, found, listed and owned", REGISTRIES, "a_registry_creates"),
    ("There is one default registry of each kind", REGISTRIES, "the_default_registries"),
    ("Each arena has a JSONL log that replays it", LOGS, "the_logs_rebuild"),
]


@pytest.mark.parametrize(("file", "start"), [r[1:] for r in RULES], ids=[r[0] for r in RULES])
def test_the_rule_has_its_test(file, start):
    source = (Path(__file__).parent / f"{file}.py").read_text()
    assert len(re.findall(rf"^def test_{start}", source, re.MULTILINE)) == 1
