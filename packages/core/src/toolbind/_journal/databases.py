"""What differs between SQLite and PostgreSQL. Each statement stands alone, in autocommit mode."""

import contextlib
import os
import re
from abc import ABC, abstractmethod
from typing import Any

from .._data.errors import DefinitionError

_SECONDS_WHILE_BUSY = 60
_TRIES_ON_CONFLICT = 50


class Database(ABC):
    """Opens connections to one database, and runs statements on them."""

    label: str
    """Its name in messages, with no password."""
    max_connections: int
    outlives_workers: bool
    """It may crash while the workers go on. They must not act on what it forgot, so every commit must be durable."""
    now: str
    """SQL for the database's own clock, in seconds."""

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def execute(self, connection: Any, sql: str, parameters: tuple[Any, ...], is_durable: bool) -> Any:
        """Run `sql`, which has `?` for its parameters, and give the cursor. A durable one outlasts a power cut."""

    @abstractmethod
    def is_lost(self, connection: Any) -> bool:
        """Whether a statement failed because its connection had gone, so that it may pass on a new one."""

    @abstractmethod
    def is_table_missing(self, error: Exception) -> bool: ...

    @abstractmethod
    def lock_directory(self) -> str:
        """Where the workers on this machine keep the files that show that they are alive."""

    def set_up(self, connection: Any) -> None:  # noqa: B027
        """Prepare a database that has no journal yet."""


class SQLite(Database):
    """A file, in write-ahead mode. Commits reach the disk in order, so a durable one secures all before it."""

    max_connections = 1
    outlives_workers = False
    now = "((julianday('now') - 2440587.5) * 86400)"

    def __init__(self, path: str) -> None:
        if path in ("", ":memory:"):
            raise DefinitionError("A journal must outlast its process. Give it the path of a file.")
        self.label = os.path.realpath(os.path.expanduser(path))

    def connect(self) -> Any:
        import sqlite3

        # Closing a descriptor drops the process's locks on the file, so one that exists is never opened here.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self.label, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        if not os.path.getsize(self.label):
            os.chmod(self.label, 0o600)
        connection = sqlite3.connect(
            self.label, timeout=_SECONDS_WHILE_BUSY, isolation_level=None, check_same_thread=False
        )
        try:
            connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON")
        except BaseException:
            connection.close()
            raise
        return connection

    def set_up(self, connection: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")

    def execute(self, connection: Any, sql: str, parameters: tuple[Any, ...], is_durable: bool) -> Any:
        if not is_durable:
            return connection.execute(sql, parameters)
        connection.execute("PRAGMA synchronous = FULL")
        try:
            return connection.execute(sql, parameters)
        finally:
            connection.execute("PRAGMA synchronous = NORMAL")

    def is_lost(self, connection: Any) -> bool:
        return False

    def is_table_missing(self, error: Exception) -> bool:
        return str(error).startswith("no such table")

    def lock_directory(self) -> str:
        return f"{self.label}-workers"


class PostgreSQL(Database):
    """A server, perhaps behind a transaction pooler, so nothing here relies on a session."""

    max_connections = 8
    outlives_workers = True
    now = "extract(epoch from clock_timestamp())"
    _DEFAULTS = (
        ("client_encoding", "utf8"),  # or a SQL_ASCII database would give bytes for text
        ("connect_timeout", 10),
        ("tcp_user_timeout", 30_000),
        ("keepalives_idle", 10),
    )

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError as error:
            message = "psycopg is not installed. Install toolbind with its 'postgres' extra: toolbind[postgres]."
            raise ModuleNotFoundError(message, name="psycopg") from error
        try:
            self._settings: Any = dict(self._DEFAULTS) | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its text quotes the URL, and so the password
            raise DefinitionError("The journal's PostgreSQL URL can't be read. Percent-encode its password.") from None
        self.label = f"PostgreSQL database {self._settings.get('dbname', '')}".strip()

    def connect(self) -> Any:
        import psycopg

        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)

    def execute(self, connection: Any, sql: str, parameters: tuple[Any, ...], is_durable: bool) -> Any:
        from psycopg.errors import DeadlockDetected, SerializationFailure

        if is_durable:  # even if the server's default is not to wait for its disk
            setting = "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')"
            sql += f" RETURNING set_config('synchronous_commit', {setting}, true)"
        sql = sql.replace("?", "%s")
        for _ in range(_TRIES_ON_CONFLICT - 1):
            try:
                return connection.execute(sql, parameters)
            except (SerializationFailure, DeadlockDetected):  # under a stricter isolation level, any race may end so
                continue
        return connection.execute(sql, parameters)

    def is_lost(self, connection: Any) -> bool:
        return bool(connection.closed)

    def is_table_missing(self, error: Exception) -> bool:
        from psycopg.errors import UndefinedTable

        return isinstance(error, UndefinedTable)

    def lock_directory(self) -> str:
        import tempfile

        user = os.getuid() if hasattr(os, "getuid") else 0
        return os.path.join(tempfile.gettempdir(), f"toolbind-workers-{user}")


def database_at(location: str | os.PathLike[str]) -> Database:
    """The database that a path or a URL names. SQLAlchemy's `postgresql+driver://` is taken too."""
    if not isinstance(location, str):
        return SQLite(os.fspath(location))
    match = re.match(r"(\w+)(?:\+\w+)?://(.*)", location, re.S)
    if match is None:
        # As a file's name, this would give each machine a journal of its own, and put a password in messages.
        if "://" in location or re.match(r"\s*(host|hostaddr|port|dbname|user|password|service)\s*=", location):
            raise DefinitionError("Give a PostgreSQL journal as a URL that starts with postgresql://.")
        return SQLite(location)
    if match[1] in ("postgresql", "postgres"):
        return PostgreSQL(f"postgresql://{match[2]}")
    raise DefinitionError(f"A journal is the path of a SQLite file or a postgresql:// URL, not a {match[1]}:// one.")
