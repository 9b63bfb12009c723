"""The SQLite file of a class: who sat where, and all that was decided."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from worldkit.errors import FormatError, StateError

FORMAT = 1
# SQLite's header has a place for each. This one spells "wkcl".
_APPLICATION = 0x776B636C
_TABLES = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE decisions (
    step INTEGER, player TEXT, nickname TEXT, round INTEGER, stage TEXT, answer TEXT,
    seconds REAL, stand_in INTEGER, PRIMARY KEY (step, player)
);
CREATE TABLE students (player TEXT PRIMARY KEY, nickname TEXT, key_hash TEXT, muted INTEGER);
CREATE TABLE rounds (round INTEGER PRIMARY KEY, totals TEXT);
COMMIT;
"""


class Entered(NamedTuple):
    """A decision. A `step` is one wait for answers, and `answer` is None for an abstention."""

    step: int
    player: str
    nickname: str | None
    round: int
    stage: str
    answer: dict[str, Any] | None
    seconds: float | None
    stand_in: bool


class Student(NamedTuple):
    player: str
    nickname: str
    key_hash: str
    muted: bool = False


class Record:
    """Each method that writes has reached the disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, FileLock(f"{path}.lock", thread_local=False)
        # It holds the teacher's key.
        if not path.exists():
            path.touch(0o600)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise StateError(f"Another program is hosting {path}. Close that room first.") from None
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._check_format()
        except sqlite3.DatabaseError as error:
            self._lock.release()
            raise FormatError(f"{path} is not the file of a class ({error}).") from None
        except FormatError:
            self.close()
            raise

    def _check_format(self) -> None:
        if not self.path.stat().st_size or not self._rows("SELECT name FROM sqlite_master"):
            self._db.executescript(_TABLES)
        if self._rows("PRAGMA application_id") != [(_APPLICATION,)]:
            raise FormatError(f"{self.path} is not the file of a class. Choose another path.")
        if self._rows("PRAGMA user_version")[0][0] > FORMAT:
            raise FormatError(f"{self.path} is from a later worldkit. Upgrade it to open this.")

    def _rows(self, query: str) -> list[Any]:
        return self._db.execute(query).fetchall()

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._rows("SELECT * FROM settings")}

    def students(self) -> list[Student]:
        return [Student(a, b, c, bool(d)) for a, b, c, d in self._rows("SELECT * FROM students")]

    def decisions(self) -> list[Entered]:
        rows = map(Entered._make, self._rows("SELECT * FROM decisions ORDER BY step, rowid"))
        return [
            r._replace(answer=json.loads(str(r.answer)), stand_in=bool(r.stand_in)) for r in rows
        ]

    def totals(self) -> dict[int, list[float]]:
        return {round: json.loads(each) for round, each in self._rows("SELECT * FROM rounds")}

    def write(
        self,
        decisions: Iterable[Entered] = (),
        students: Iterable[Student] = (),
        totals: Iterable[tuple[int, list[float]]] = (),
        **settings: Any,
    ) -> None:
        """All of it, or none."""
        tables: dict[str, list[Any]] = {
            "decisions": [(*each[:5], json.dumps(each.answer), *each[6:]) for each in decisions],
            "students": list(students),
            "rounds": [(round, json.dumps(each)) for round, each in totals],
            "settings": [(name, json.dumps(value)) for name, value in settings.items()],
        }
        with self._db:
            for table, rows in tables.items():
                for row in rows:
                    self._db.execute(
                        f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", row
                    )

    def remove_student(self, player: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM students WHERE player = ?", [player])

    def close(self) -> None:
        self._db.close()
        self._lock.release()
