"""The store: a folder for each run, and in it a file for each writer."""

from __future__ import annotations

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

from .._collector import collector_paused
from .._data.contexts import sharing_loader
from .._errors import StoreError
from .records import Record, decode

StorePath = str | os.PathLike[str]
DEFAULT_STORE = ".toolbind-eval"


def unique_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(5).hex()}"


class Store:
    def __init__(self, path: StorePath) -> None:
        self.path = Path(path).expanduser().absolute()
        self.cache_path = self.path / "judge-cache.sqlite"

    def folder(self, run: str) -> Path:
        # The digest keeps apart the names that the readable part, or a file system, would confuse.
        readable = re.sub(r"[^a-z0-9]+", "-", run.lower())[:40].strip("-") or "run"
        digest = hashlib.sha256(run.encode(errors="backslashreplace")).hexdigest()[:12]
        return self.path / "runs" / f"{readable}-{digest}"

    def names(self) -> list[str]:
        """The runs, oldest first."""
        starts: dict[str, datetime] = {}
        for file in self.path.glob("runs/*/[!.]*.jsonl"):
            for name, record in _read(file):
                starts[name] = min(starts.get(name, record.result.started), record.result.started)
                break
        return sorted(starts, key=lambda name: (starts[name], name))

    def read(self, run: str) -> list[Record]:
        """The results that stand, in their datasets' order. A later try at a case replaces an earlier one."""
        with collector_paused():
            records = [record for file in self._files(run) for _, record in _read(file)]
        records.sort(key=lambda record: (record.revision, record.result.started))
        current = {record.result.name: record for record in records}
        standing = {
            (record.result.name, record.result.repeat): record
            for record in records
            if record.fingerprint == current[record.result.name].fingerprint
        }
        return [standing[key] for key in sorted(standing, key=lambda key: (current[key[0]].index, key))]

    def remove(self, run: str) -> None:
        with _reporting(f"The run {run!r} can't be removed"):
            for file in self._files(run):
                file.unlink()
        with suppress(OSError):  # something that isn't ours is still in it
            self.folder(run).rmdir()

    def _files(self, run: str) -> list[Path]:
        # macOS leaves hidden "._" files beside the real ones in archives.
        return sorted(self.folder(run).glob("[!.]*.jsonl"))


def _read(file: Path) -> Iterator[tuple[str, Record]]:
    load = sharing_loader()
    with _reporting(f"{file} can't be read"), file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if not line.isspace():
                    yield decode(line, load)
            except ValueError as error:
                unreadable = isinstance(error, json.JSONDecodeError | UnicodeDecodeError)
                if unreadable and not line.endswith(b"\n"):
                    return  # its writer was killed, or is still at it
                cause = "it is damaged, and no longer valid JSON" if unreadable else error
                raise StoreError(f"{file}, line {number}: {cause}.") from error


class Writer:
    """Appends lines to a file of its own, from any thread. A line is with the operating system when `write` returns."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{unique_name()}.jsonl"
        self._failure = f"Results can't be written to {folder}"
        self._lock = threading.Lock()
        with _reporting(self._failure):
            folder.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self._path, "x")

    def write(self, line: bytes) -> None:
        with self._lock:
            if self._file.closed:
                raise StoreError(f"{self._failure}: the run has ended.")
            try:
                while line:
                    line = line[self._file.write(line) :]
            except OSError as error:
                self._file.close()  # a torn line must stay the last one
                advice = "Those stored so far are kept. Resume the run when that is put right."
                self._failure += f": {error.strerror}"
                raise StoreError(f"{self._failure}. {advice}") from error

    def close(self) -> None:
        with self._lock, _reporting(self._failure):
            self._file.close()
            if not self._path.stat().st_size:
                self._path.unlink()


@contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{failure}: {error.strerror}.") from error
