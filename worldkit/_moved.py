"""Keep the first release's module paths importable, since stored pickles name them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each old package, the new package of its modules. `old>new` is a module that was renamed.
_MOVES = {
    ("kernel", "kernel"): "luck>random",
    ("model", "definitions"): "definitions>functions parameters perturbations",
    ("model", "model"): "federation>world",
    ("model", "model.state"): "containers messages reports>frames roster store",
    ("model", "model.handles"): "arena connections handle pact player",
    ("model", "model.run"): "agents>player_view oversight>governor_view running",
    ("widgets", "widgets.panels"): "controllers explorer seat",
}
_MODULES = {
    f"worldkit.{old}.{name.split('>')[0]}": f"worldkit.{new}.{name.split('>')[-1]}"
    for (old, new), names in _MOVES.items()
    for name in names.split()
}
_NAMES = {"Federation": "World", "Run": "NameRun", "_own_table": "Table"} | {
    f"{kind}State": f"{kind}Snapshot" for kind in ("Arena", "Player", "Treaty")
}


class _Importer:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        now = vars(import_module(_MODULES[module.__name__]))
        vars(module).update({k: v for k, v in now.items() if not k.startswith("__")})
        vars(module).update({old: now[new] for old, new in _NAMES.items() if new in now})


sys.meta_path.append(_Importer())  # type: ignore[arg-type, unused-ignore]
