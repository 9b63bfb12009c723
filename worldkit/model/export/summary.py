"""A world as it stands, in a dict that is safe to write as JSON."""

from typing import TYPE_CHECKING, Any

import numpy as np

from worldkit.model.state.frames import add_up

if TYPE_CHECKING:
    from worldkit.model.world import World


def summary(world: "World") -> dict[str, Any]:
    store = world._store
    if store.edited_in >= store.round and not store.busy:
        store.count_wealth()

    def ends(each: Any) -> dict[str, Any]:
        return {"id": each.id, "source": each.source.name, "target": each.target.name}

    return {
        "id": world.id,
        "name": world.name,
        "status": world.status,
        "close_reason": world.close_reason,
        "global_clock": world.global_clock,
        "arenas": [
            {
                "id": arena.name,
                "status": arena.status,
                "turn": arena.turn,
                "players": len(arena.players),
                "stock": arena.stock,
                "capacity": arena.capacity,
                "model": {"name": arena.engine.name, "scheduler": arena.scheduler},
            }
            for arena in world.arenas.values()
        ],
        "links": [
            ends(link) | {"type": link.type} | link.settings for link in world.links.values()
        ],
        "routes": [ends(route) | route.settings for route in world.routes.values()],
        "treaties": [
            {"id": treaty.name, "arenas": [arena.name for arena in treaty.arenas]}
            | treaty.settings
            | {"terms": treaty.terms, "breached": treaty.breached}
            for treaty in world.treaties.values()
        ],
        "aggregated": {
            name: total if np.isfinite(total) else None
            for name, total in add_up(store, store.alive("arena")).items()
        },
        "created_at": world._created_at,
        "closed_at": world._closed_at,
    }
