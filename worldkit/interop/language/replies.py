"""The SQLite file of every request to a language model, and its reply."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from worldkit.errors import FormatError

FORMAT = 1
# SQLite's header has a place for each. This one spells "wkre".
_APPLICATION = 0x776B7265
_TABLES = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS replies (
    key TEXT PRIMARY KEY, model TEXT, settings TEXT, seed TEXT, player TEXT, round INTEGER,
    stage TEXT, repeat INTEGER, messages TEXT, reply TEXT, failure TEXT, tokens INTEGER
);
CREATE INDEX IF NOT EXISTS spent ON replies (tokens);
COMMIT;
"""


class Asked(NamedTuple):
    """All that tells one request from another. `settings` and `messages` are JSON."""

    model: str
    settings: str
    seed: str
    player: str
    round: int
    stage: str
    repeat: int
    messages: str

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


class Replied(NamedTuple):
    """Either the `text`, or the `failure` that took its place."""

    text: str | None
    failure: str | None = None
    tokens: int = 0


class ReplyFile:
    """It holds no connection, so it can be copied, and many processes may share the file."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self.path, self._mode = path, "ro" if read_only else "rwc"
        with self._opened() as db:
            if not read_only and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.executescript(_TABLES)
            if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise FormatError(f"{path} is not a file of replies. Choose another path.")
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise FormatError(f"{path} is from a later worldkit. Upgrade it to open this.")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.as_uri()}?mode={self._mode}"
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as db, db:
                yield db
        except sqlite3.DatabaseError as error:
            raise FormatError(f"{self.path} cannot be used for replies: {error}.") from None

    def _one(self, query: str, *values: Any) -> Any:
        with self._opened() as db:
            return db.execute(query, values).fetchone()

    def find(self, asked: Asked) -> Replied | None:
        row = self._one("SELECT reply, failure, tokens FROM replies WHERE key = ?", asked.key)
        return row and Replied(*row)

    def add(self, asked: Asked, replied: Replied) -> Replied:
        """Returns what the file has now. If another run was quicker, both go on with its reply."""
        row = (asked.key, *asked, *replied)
        self._one(
            f"INSERT INTO replies VALUES ({','.join('?' * len(row))}) ON CONFLICT DO UPDATE SET "
            "tokens = tokens + excluded.tokens, reply = coalesce(reply, excluded.reply), "
            "failure = iif(coalesce(reply, excluded.reply) IS NULL, failure, NULL)",
            *row,
        )
        return self.find(asked) or replied

    @property
    def tokens(self) -> int:
        return int(self._one("SELECT total(tokens) FROM replies")[0])
