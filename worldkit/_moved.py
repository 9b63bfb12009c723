"""Keep the first release's module paths importable, since stored pickles name them."""

import sys
from importlib import import_module
from types import ModuleType

# For an old package and a new one, the modules that went there. `old>new` was renamed too.
_MOVES = {
    ("kernel", "kernel"): "luck>random",
    ("model", "definitions"): "definitions>functions definitions>decorators definitions>catalogue "
    "parameters perturbations",
    ("model", "model"): "federation>world",
    ("model", "model.state"): "containers messages reports roster store",
    ("model", "model.handles"): "arena connections handle pact player",
    ("model", "model.run"): "agents>player_view oversight>governor_view running",
    ("widgets", "widgets.panels"): "controllers explorer seat",
}
_RENAMED = {"Federation": "World", "Run": "NameRun", "_own_table": "Table"}
_RENAMED |= {f"{kind}State": f"{kind}Snapshot" for kind in ("Arena", "Player", "Treaty")}


def keep_old_paths(*packages: str) -> None:
    """Give each module that has left these packages a stand-in, which has the same names."""
    for (old, new), modules in _MOVES.items():
        for names in (each.split(">") for each in modules.split() if old in packages):
            path, now = f"worldkit.{old}.{names[0]}", import_module(f"worldkit.{new}.{names[-1]}")
            stand_in = vars(sys.modules.setdefault(path, ModuleType(path)))
            stand_in |= {name: each for name, each in vars(now).items() if name[:2] != "__"}
            stand_in |= {was: stand_in[name] for was, name in _RENAMED.items() if name in stand_in}
