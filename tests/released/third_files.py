"""Where the third release's files are, and how they were made.

`python -m tests.released.third_files` makes them all if their folder is missing, and never replaces
one.
"""

import json

import numpy as np

import worldkit as wk
from tests.classroom.people import Pupil, Teacher
from tests.language.chat_server import chatting, in_turn
from tests.released import pinned
from tests.released import third_worlds as worlds
from tests.released.outside_worlds import outcome

FOLDER = pinned.FOLDER.parent / "third"


def _write_json(name, data):
    (FOLDER / name).write_text(json.dumps(data) + "\n", "utf-8")


def _store_worlds():
    for name, build in worlds.BUILDERS.items():
        world = build()
        wk.save_scenario(world, FOLDER / f"{name}.toml")
        world.run_rounds(worlds.ROUNDS // 2)
        (FOLDER / f"{name}.snapshot").write_bytes(world.snapshot())
        ds = world.run_rounds(worlds.ROUNDS // 2)
        arrays = {key: pinned.plain(variable) for key, variable in ds.variables.items()}
        np.savez_compressed(FOLDER / f"{name}.npz", **arrays)


def _store_sweeps():
    options = {"seeds": 2, "rounds": worlds.ROUNDS, "variables": worlds.KEPT}
    runs = wk.sweep(worlds.strangers, {"selection": [0.1, 2.0]}, **options)
    wk.save(runs, FOLDER / "sweep.nc")
    wk.save(wk.sweep(worlds.fleet, **options), FOLDER / "own-functions.nc")


def _store_class():
    room = wk.host(worlds.pairs(), **worlds.CLASS, path=FOLDER / "class.sqlite")
    try:
        pupils = [Pupil(room.url, nickname) for nickname in ("Ada", "Ben")]
        for pupil in pupils:
            for answer in ("8", "12"):
                pupil.ok("quiz", {"answers": [answer]})
        Teacher(room.teacher_url).steer(phase="playing")
        for step in (0, 1):
            for place, pupil in enumerate(pupils):
                pupil.play(step, 3 * step + place + 1).raise_for_status()
        pupils[0].page(2)
    finally:
        room.close()
    _write_json("class.json", worlds.tables_of(room))
    (FOLDER / "class.sqlite.lock").unlink()


def _store_replies():
    outing = {"tackle": "NET", "effort": {"bay": 0.5, "bank": 2}}
    with chatting() as server:
        server.answer = in_turn(
            {"action": outing, "say": "The bank is mine."},
            "No JSON, so it is asked again.",
            {"action": outing | {"tackle": "LINE"}},
        )
        model = server.model(replies=FOLDER / "replies.sqlite")
        world = worlds.fleet_with(model)
        world.run_rounds(2)
    _write_json("replies.json", outcome(world) | {"tokens": model.tokens})


if __name__ == "__main__":
    FOLDER.mkdir()
    _store_worlds()
    _store_sweeps()
    _store_class()
    _store_replies()
