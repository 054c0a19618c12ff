"""One conversation in a journal, from sync and async code."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import Any, TypeVar

from .._concurrency.threads import ThreadJob
from .._concurrency.waiting import outlast_cancellation
from .._data.errors import BindingError
from .._data.run import Deny
from .policy import Policy

T = TypeVar("T")

_SECONDS_WHEN_CANCELLED = 1.0  # how long a cancelled task waits for a database that doesn't answer


class JournalledConversation:
    """One conversation in a journal. From async code, its statements run off the event loop."""

    def __init__(self, policy: Policy) -> None:
        assert policy.journal is not None
        if policy.conversation is None:
            raise BindingError("The toolset has a journal and no conversation. Use tools.scoped(conversation=...).")
        self.store, self.name = policy.journal.store, policy.conversation

    async def get(self, key: str, is_async: bool) -> Any:
        """The JSON data under `key`, or None."""
        text = await run_blocking(is_async, self.store.get, self.name, key)
        return json.loads(text) if text else None

    async def put(self, key: str, data: Any, is_async: bool) -> Any:
        """Store JSON data unless the key has some, and give the data that stands."""
        text = json.dumps(data, separators=(",", ":"))
        stored = await run_blocking(is_async, self.store.put, self.name, key, text)
        return data if stored is text else json.loads(stored)

    async def has_call(self, key: str, is_async: bool) -> bool:
        return await run_blocking(is_async, self.store.get, self.name, key) is not None

    async def decision(self, key: str, is_async: bool) -> tuple[str, object] | None:
        """The request id and the decision that are stored for a call."""
        return _read_decision(await self.get(f"decision:{key}", is_async))

    async def decide(self, key: str, request_id: str, decision: object, is_async: bool) -> tuple[str, object]:
        """Store a decision, and give the first that was made on the call."""
        reason = decision.reason if isinstance(decision, Deny) else None
        data = {"id": request_id, "approved": decision is True, "reason": reason}
        return _read_decision(await self.put(f"decision:{key}", data, is_async)) or (request_id, decision)


def _read_decision(data: Any) -> tuple[str, object] | None:
    if data is None:
        return None
    return data["id"], data["approved"] or Deny(data["reason"] or "")


async def run_blocking(is_async: bool, function: Callable[..., T], *args: Any, must_end: bool = False) -> T:
    """Call a blocking function, which runs on if the task is cancelled.

    Args:
        must_end: A cancelled task waits for it however long that takes, and not just for a moment.
    """
    if not is_async:
        return function(*args)
    job = ThreadJob(function, *args)
    try:
        await job.ended()
    except BaseException:
        await outlast_cancellation(job.outcome, None if must_end else time.monotonic() + _SECONDS_WHEN_CANCELLED)
        raise
    return job.result()
