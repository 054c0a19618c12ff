"""A call in a journal: claimed before it starts and stored when it ends, so that it runs once in its conversation."""

from __future__ import annotations

import json
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from .._concurrency.waiting import guarded
from .._data.content import (
    AIContent,
    DataContent,
    ErrorContent,
    FunctionResultContent,
    TextContent,
    UriContent,
    describe_content,
)
from .._data.jsonable import dump_json
from . import failures
from .conversation import run_blocking
from .pipeline import CallPipeline

if TYPE_CHECKING:
    from .._journal.store import Claim

_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1
_NOT_JSON = (TypeError, ValueError, RecursionError)


async def run_once(call: CallPipeline, run: Callable[[], Awaitable[FunctionResultContent]], is_async: bool) -> None:
    """Set the call's result: the stored one, or else that of `run`, which is stored."""
    from .._journal.store import FINISHED, UNCERTAIN, Claim

    assert call.journal
    store, tool = call.journal.store, call.tool
    is_write = call.will_run and not tool.read_only
    is_idempotent = is_write and tool.idempotent

    def interrupted() -> str:
        return _ascii_json(call.error_result(failures.INTERRUPTED))

    def finish(state: str, value: str) -> Awaitable[str]:
        return run_blocking(is_async, store.finish, claim, state, value, must_end=True)

    claim = Claim(call.journal.name, call.key(), _as_json(call), is_write, is_idempotent, interrupted)
    try:
        if stored := await _claim_or_result(call, claim, is_async):
            call.result = FunctionResultContent.from_json(stored)
            return
        call.result = result = await run()
    except BaseException:
        claim.is_abandoned = True
        was_cut_short = call.has_run and not call.is_suspended and call.result is None
        if was_cut_short and is_write:
            claim.may_have_run = True
        if claim.is_held and claim.may_have_run and not is_idempotent:
            await finish(UNCERTAIN, interrupted())
        elif claim.is_held:
            await run_blocking(is_async, store.release, claim)
        raise
    state = UNCERTAIN if is_write and call.is_uncertain else FINISHED
    try:
        value = _storable(call, result)
    except BaseException:
        await finish(state, _unavailable_result(result))
        raise
    stored_value = await finish(state, value or _unavailable_result(result))
    # If what is stored differs, as when another worker was first, a loop takes that. A replay must have one history.
    if stored_value != value and call.batch.options.get("is_replayed"):
        call.result = FunctionResultContent.from_json(stored_value)


async def _claim_or_result(call: CallPipeline, claim: Claim, is_async: bool) -> str | None:
    """Wait until the claim is held, or the call has a result."""
    assert call.journal
    pause = _FIRST_PAUSE
    while True:
        stored = await run_blocking(is_async, call.journal.store.claim, claim)
        if stored or claim.is_held:
            return stored
        if is_async:
            import asyncio

            await guarded(asyncio.sleep(pause), call.batch.cancellation)
        else:
            time.sleep(pause)
        call.batch.raise_if_cancelled()
        pause = min(pause * 2, _LONGEST_PAUSE)


def _as_json(call: CallPipeline) -> str:
    content = call.content
    try:
        return _ascii_json(content)
    except _NOT_JSON:  # Python objects, which no model sends
        return _ascii_json(type(content)(content.call_id, content.name))


def _storable(call: CallPipeline, result: FunctionResultContent) -> str | None:
    """The result as JSON, from which a model reads the same again. A framework's own object has no such form."""
    passes = call.policy.passthrough
    try:
        if passes and passes(result.result):
            return None
        if not result.is_unparsed:
            result = FunctionResultContent(result.call_id, _plain_result(result), result.text, result.is_error)
        return _ascii_json(result)
    except _NOT_JSON:
        return None


def _plain_result(result: FunctionResultContent) -> object:
    """The result's value in types that come back from JSON as they went in. Middleware may give any."""
    if isinstance(result.result, AIContent):
        return _plain_content(result.result)
    if contents := result.contents:
        return list(map(_plain_content, contents))
    return json.loads(dump_json(result.result))


def _plain_content(content: AIContent) -> AIContent:
    """Content as an adapter reads it. A subclass may have a `kind` or fields of its own, which wouldn't come back."""
    match content:
        case TextContent():
            return TextContent(content.text)
        case DataContent():
            return DataContent(content.data, content.media_type, content.name)
        case UriContent():
            return UriContent(content.uri, content.media_type)
        case ErrorContent():
            return ErrorContent(content.message)
    try:
        content.to_json()
    except _NOT_JSON:
        return TextContent(describe_content(content))
    return content


def _unavailable_result(result: FunctionResultContent) -> str:
    return _ascii_json(FunctionResultContent(result.call_id, failures.RESULT_UNAVAILABLE))


def _ascii_json(content: AIContent) -> str:
    """JSON that a database in any encoding can hold."""
    text = content.to_json()
    return text if text.isascii() else json.dumps(json.loads(text), separators=(",", ":"))
