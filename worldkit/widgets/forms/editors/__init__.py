"""An editor for each kind of thing in a world: its fields, and the calls that change it."""

from worldkit.widgets.forms.editors import arenas, connections, institutions, players
from worldkit.widgets.forms.editors.base import Editor

EDITORS: dict[str, Editor] = {
    each.noun: each
    for each in (
        arenas.ArenaEditor(),
        players.GroupEditor(),
        arenas.StageEditor(),
        players.StateEditor(),
        connections.LinkEditor(),
        connections.RouteEditor(),
        institutions.PactEditor(),
        connections.TreatyEditor(),
        institutions.RuleEditor(),
        institutions.MetaAgentEditor(),
    )
}
