"""Keeping a forked child from using its parent's threads, connections, claims and locks.

A server that forks in C, such as uWSGI, runs none of Python's fork hooks, so the process id is checked as well.
"""

import os
import threading
from collections.abc import Callable

_resets: list[Callable[[], None]] = []
_process = os.getpid()
_locks: dict[int, threading.Lock] = {}  # by process id, since an inherited lock may be held


def reset_in_child(reset: Callable[[], None]) -> None:
    """Have a forked child call `reset` before it uses what it has inherited."""
    _resets.append(reset)


def notice_fork() -> None:
    """Run the resets, if this is a forked child that hasn't yet. Call it before using anything that they reset."""
    process = os.getpid()
    if process != _process:
        with _locks.setdefault(process, threading.Lock()):
            if process != _process:
                _reset_all()


def _reset_all() -> None:
    global _process
    for reset in _resets:
        reset()
    _process = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
