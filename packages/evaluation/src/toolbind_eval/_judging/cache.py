"""Judges' replies, kept in SQLite."""

from __future__ import annotations

import hashlib
import json
import logging
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolbind import ChatMessage, ChatResponse


@dataclass(frozen=True)
class ReplyCache:
    """Safe to share between threads and processes. A cache that doesn't work costs money, but never a result."""

    path: Path

    def key(self, judge: object, messages: list[ChatMessage], schema: dict[str, Any], repeat: int) -> str | None:
        """None for a judge with no identity, since its replies can't be told from another's."""
        if (identity := getattr(judge, "identity", None)) is None:
            return None
        request = [identity, [message.to_dict() for message in messages], schema, repeat]
        return hashlib.sha256(json.dumps(request, sort_keys=True, default=repr).encode()).hexdigest()

    def get(self, key: str) -> ChatResponse | None:
        if row := self._execute("SELECT reply FROM replies WHERE key = ?", key):
            with suppress(ValueError):
                return ChatResponse.from_json(row[0])
        return None

    def put(self, key: str, reply: ChatResponse) -> None:
        self._execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, reply.to_json())

    def _execute(self, statement: str, *values: str) -> Any:
        import sqlite3

        try:
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)")
                return database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            logging.getLogger("toolbind_eval").warning("The judge cache %s can't be used: %s", self.path, error)
            return None
