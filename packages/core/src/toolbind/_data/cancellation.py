"""Cooperative cancellation."""

import logging
import threading
from collections.abc import Callable

from .errors import OperationCancelled


class CancellationToken:
    """A thread-safe signal that work should stop."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._callbacks: dict[object, Callable[[], object]] = {}

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._event.is_set()

    def cancel(self) -> None:
        """Cancel, and run each registered callback once, on this thread."""
        self._event.set()
        for key in list(self._callbacks):
            self._fire(key)

    def raise_if_cancelled(self) -> None:
        """Raise `OperationCancelled` if the token is cancelled."""
        if self._event.is_set():
            raise OperationCancelled("The operation was cancelled.")

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the token is cancelled or `timeout` seconds pass. True means cancelled."""
        return self._event.wait(timeout)

    def register(self, callback: Callable[[], object]) -> Callable[[], object]:
        """Run `callback` on cancellation, or now if that has happened. Returns a function that unregisters it."""
        key = object()
        self._callbacks[key] = callback
        if self._event.is_set():
            self._fire(key)
        return lambda: self._callbacks.pop(key, None)

    def _fire(self, key: object) -> None:
        # `pop` is atomic, so of several threads only one gets the callback.
        if (callback := self._callbacks.pop(key, None)) is not None:
            try:
                callback()
            except Exception:
                logging.getLogger("toolbind").exception("A cancellation callback failed")
