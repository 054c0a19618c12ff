"""Telling a live worker from a dead one on this machine, by a file that each holds a lock on while it lives.

Where there is no such file, as for a worker elsewhere or on Windows, its lease decides. Safety rests on neither.
"""

import atexit
import contextlib
import os
import re
import sys
import threading
import time

from .._concurrency.forks import notice_fork, reset_in_child

if sys.platform != "win32":
    import fcntl

_NAME = re.compile(r"[0-9a-f]{24}").fullmatch
_SECONDS_TO_KEEP = 60  # a dead worker's file only saves waiting for its leases, and each new worker looks at them all


class Worker:
    """This process, as the owner of claims."""

    def __init__(self) -> None:
        self._name = os.urandom(12).hex()
        self._locks: dict[str, int | None] = {}
        self._locking = threading.Lock()

    def new_owner(self, directory: str) -> str:
        """A name for one claim, which no other claim has."""
        notice_fork()
        if directory not in self._locks:
            with self._locking:
                if directory not in self._locks:
                    self._locks[directory] = _hold_lock(directory, self._name)
        return f"{self._name}.{os.urandom(8).hex()}"

    def start_anew(self) -> None:
        """Become a new worker, in a forked child. With its parent's locks, a dead parent would look alive."""
        for descriptor in self._locks.values():
            if descriptor is not None:
                os.close(descriptor)
        self.__init__()  # type: ignore[misc]

    def remove_files(self) -> None:
        notice_fork()
        for directory in self._locks:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(directory, self._name))


def _hold_lock(directory: str, name: str) -> int | None:
    if sys.platform == "win32":
        return None
    try:
        with contextlib.suppress(FileExistsError):
            os.mkdir(directory, 0o700)  # but not its parent: on a volume that isn't mounted, no call may start
        if os.lstat(directory).st_uid != os.getuid():
            return None
        _remove_dead(directory)
        descriptor = os.open(os.path.join(directory, name), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:  # such as a read-only or a full disk, or one that has no locks
        with contextlib.suppress(OSError):
            os.unlink(os.path.join(directory, name))
        return None
    return descriptor


def _remove_dead(directory: str) -> None:
    for entry in os.scandir(directory):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - _SECONDS_TO_KEEP and is_alive(directory, entry.name) is False:
                os.unlink(entry.path)


def is_alive(directory: str, owner: str) -> bool | None:
    """Whether the process that made the claim of `owner` still runs. None if that can't be told from here."""
    name = owner.partition(".")[0]
    if sys.platform == "win32" or not _NAME(name):
        return None
    try:
        with open(os.path.join(directory, name), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


this_worker = Worker()
atexit.register(this_worker.remove_files)
reset_in_child(this_worker.start_anew)
