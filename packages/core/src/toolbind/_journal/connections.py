"""A journal's connections: shared by threads, opened on first use, and never carried across a `fork`."""

import os
import queue
import threading
import time
import weakref
from typing import Any, NamedTuple

from .._concurrency.forks import notice_fork, reset_in_child
from .._data.errors import JournalError
from .databases import Database

FORMAT = 1

_TABLES = (
    """CREATE TABLE IF NOT EXISTS toolbind_journal (
        conversation TEXT NOT NULL,
        key TEXT NOT NULL,
        state TEXT NOT NULL,
        value TEXT,
        call TEXT,
        is_write INTEGER,
        late_value TEXT,
        owner TEXT,
        lease_end DOUBLE PRECISION,
        created DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (conversation, key)
    )""",
    "CREATE TABLE IF NOT EXISTS toolbind_journal_format (version INTEGER PRIMARY KEY)",
    f"INSERT INTO toolbind_journal_format VALUES ({FORMAT}) ON CONFLICT DO NOTHING",
)
_SET_UP_TRIES = 8


class StatementResult(NamedTuple):
    """What a statement gave: the rows that it selected, and how many it changed."""

    rows: list[Any]
    changed: int


class Connections:
    """Runs statements, each of which must be safe to repeat. Any failure is a `JournalError`."""

    def __init__(self, database: Database) -> None:
        notice_fork()
        self._database = database
        self.is_set_up = False
        self._slots: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._idle: list[Any] = []
        self.resume()
        weakref.finalize(self, _close_all, self._idle)
        with _fork_lock:
            _all_connections.add(self)

    def run(self, sql: str, *parameters: Any, is_durable: bool = False) -> StatementResult:
        notice_fork()
        self._slots.get()
        try:
            return self._run(sql, parameters, is_durable)
        except JournalError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise JournalError(f"The journal at {self._database.label} can't be used: {cause}") from error
        finally:
            self._slots.put(None)

    def _run(self, sql: str, parameters: tuple[Any, ...], is_durable: bool) -> StatementResult:
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self._database.connect(), True
            try:
                if not self.is_set_up:
                    self._set_up(connection)
                cursor = self._database.execute(connection, sql, parameters, is_durable)
                outcome = StatementResult(cursor.fetchall() if sql.startswith("SELECT") else [], cursor.rowcount)
            except BaseException as error:
                # After a restart of the server, every idle connection is stale.
                is_stale = not is_new and isinstance(error, Exception) and self._database.is_lost(connection)
                connection.close()
                if not is_stale:
                    raise
            else:
                self._idle.append(connection)
                return outcome

    def _set_up(self, connection: Any) -> None:
        """Check the format, and make the tables if there are none. Workers that do so at once make each other fail."""
        for tries_left in reversed(range(_SET_UP_TRIES)):
            try:
                version = self._stored_format(connection)
                if version is None:
                    self._database.set_up(connection)
                    for statement in _TABLES:
                        self._database.execute(connection, statement, (), is_durable=False)
            except Exception:
                if not tries_left:
                    raise
                time.sleep(0.02 * (_SET_UP_TRIES - tries_left))
            else:
                break
        if version is not None and version > FORMAT:
            raise JournalError(
                f"The journal at {self._database.label} has format {version}, and this release of toolbind knows "
                f"only format {FORMAT}. Upgrade toolbind."
            )
        self.is_set_up = True

    def _stored_format(self, connection: Any) -> int | None:
        try:
            cursor = self._database.execute(connection, "SELECT max(version) FROM toolbind_journal_format", (), False)
        except Exception as error:
            if self._database.is_table_missing(error):
                return None
            raise
        return cursor.fetchall()[0][0]  # type: ignore[no-any-return]

    def pause(self) -> None:
        """Wait for the statements under way, close every connection, and start no statement until `resume`."""
        for _ in range(self._database.max_connections):
            self._slots.get()
        _close_all(self._idle)

    def resume(self) -> None:
        for _ in range(self._database.max_connections):
            self._slots.put(None)

    def start_anew(self) -> None:
        """In a forked child, close what the parent had open. The parent takes that for a lost connection."""
        _close_all(self._idle)
        self._slots = queue.SimpleQueue()  # the parent's other threads may have been waiting in the old one
        self.resume()

    def close(self) -> None:
        notice_fork()
        with _fork_lock:
            self.pause()
            self.resume()


def _close_all(connections: list[Any]) -> None:
    while connections:
        connections.pop().close()


# A SQLite connection that crosses a fork loses commits, and a PostgreSQL one gets another process's answers.
_all_connections: weakref.WeakSet[Connections] = weakref.WeakSet()
_fork_lock = threading.Lock()
_paused: list[Connections] = []


def _before_fork() -> None:
    notice_fork()
    _fork_lock.acquire()
    for connections in list(_all_connections):
        connections.pause()
        _paused.append(connections)


def _after_fork_in_parent() -> None:
    while _paused:
        _paused.pop().resume()
    _fork_lock.release()


def _after_fork_in_child() -> None:
    global _fork_lock
    _fork_lock = threading.Lock()
    _paused.clear()
    for connections in _all_connections:
        connections.start_anew()


reset_in_child(_after_fork_in_child)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent)
