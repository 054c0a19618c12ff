"""Stepping a call's middleware, each a sync or an async generator, around its function."""

import contextlib
import time
from collections.abc import Coroutine
from types import AsyncGeneratorType
from typing import Any, TypeAlias

from .._concurrency.coroutines import run_inline
from .._concurrency.threads import ThreadJob, run_sync
from .._concurrency.waiting import is_being_cancelled, outlast_cancellation, result_or_error
from .._data.content import FunctionResultContent
from .._data.errors import InvalidArguments
from .._data.jsonable import dump_json
from .._functions.call import ToolCall
from . import failures
from .pipeline import Attempt, CallPipeline
from .policy import Middleware
from .validated import ValidatedArguments

_SECONDS_FOR_MIDDLEWARE = 60.0  # how long a cancelled task waits for the middleware around a write

_ResultCoroutine: TypeAlias = Coroutine[Any, Any, FunctionResultContent]


class MiddlewareChain:
    """The middleware of one call, the outermost first. Unless `is_async`, its coroutines block and never suspend."""

    _is_cancelled = False
    """The caller's task has been cancelled, which is more than a middleware's own timeout."""
    _expiry: BaseException | None = None
    """Under a sync caller, the cancellation by which a middleware's timeout tried to stop a call."""

    def __init__(self, pipeline: CallPipeline, middleware: tuple[Middleware, ...], is_async: bool) -> None:
        self._pipeline = pipeline
        self._middleware = middleware
        self._is_async = is_async

    def run(self) -> _ResultCoroutine:
        pipeline, attempt = self._pipeline, self._pipeline.attempt
        call = pipeline.tool_call(attempt)
        if isinstance(attempt, ValidatedArguments):
            attempt.pin_defaults()  # so that a retry has the same values
            if self._is_async and pipeline.policy.has_async_middleware and not pipeline.tool.read_only:
                return self._shielded(self._drive(0, attempt, call))
        return self._drive(0, attempt, call)

    def _run_from(self, depth: int, attempt: Attempt, call: ToolCall) -> _ResultCoroutine:
        """Run the middleware at `depth`, and all that is inside it."""
        if depth == len(self._middleware):
            writes = self._pipeline.batch.writes
            if writes.cancellation and self._is_async and not self._is_cancelled and not is_being_cancelled():
                writes.cancellation = None  # a write put off a middleware's timeout, and this retry is outside it
            return self._pipeline.execute(attempt, self._is_async, call)
        return self._drive(depth, attempt, call)

    async def _run_changed(self, depth: int, before: ValidatedArguments, call: ToolCall) -> FunctionResultContent:
        """`_run_from`, for a call that a middleware has given other arguments."""
        changed = await self._pipeline.revalidate(before, call, self._is_async)
        return await self._run_from(depth, changed, self._pipeline.tool_call(changed))

    async def _drive(
        self, depth: int, attempt: Attempt, call: ToolCall, generator: Any = None
    ) -> FunctionResultContent:
        """Step one middleware to its end, running each call that it yields, and give the last result.

        Args:
            generator: The middleware's generator, if it has been made already.
        """
        if generator is None:
            try:
                generator = self._middleware[depth](call)
            except Exception as error:
                return self._failure(error, None)
            if not self._is_async and type(generator) is AsyncGeneratorType:
                # One task steps it, and the rest of the call comes back to this thread.
                return run_sync(self._drive(depth, attempt, call, generator), lend_thread=True)
        generator_is_async = type(generator) is AsyncGeneratorType
        result: FunctionResultContent | None = None
        unparsed: FunctionResultContent | None = None
        has_answered = False
        cancellation: BaseException | None = None
        while True:
            try:
                if cancellation:
                    step = await _throw_cancellation(generator, cancellation)
                    cancellation = None
                elif generator_is_async:
                    step = await generator.asend(result)
                else:
                    step = generator.send(result)
            except StopIteration as end:
                if isinstance(end.value, FunctionResultContent):
                    result = self._with_call_id(end.value)
                break
            except StopAsyncIteration:
                break
            except Exception as error:
                return self._failure(error, result)

            if isinstance(step, ToolCall) and not has_answered:
                if step is not call and isinstance(attempt, ValidatedArguments):
                    inner = self._run_changed(depth + 1, attempt, step)
                else:
                    inner = self._run_from(depth + 1, attempt, call)
                if generator_is_async and not self._is_async:
                    inner = self._on_calling_thread(inner)
                try:
                    result = await inner
                    unparsed = result if result.is_unparsed else None
                except BaseException as error:  # the middleware sees a cancellation or an interrupt, but can't stop it
                    if not (generator_is_async and _is_cancellation(error)):
                        await _close(generator, error)
                        raise
                    cancellation = error
            elif isinstance(step, FunctionResultContent):
                result = self._with_call_id(step)
                has_answered = True
            else:
                await _close(generator, GeneratorExit())
                if has_answered:  # it has answered in the call's place, so the call doesn't run
                    break
                message = f"A middleware yields the call or a FunctionResultContent, not {type(step).__name__}."
                return self._failure(TypeError(message), result)

        if result is None:
            return self._failure(TypeError("A middleware ended without yielding the call or a result."), None)
        if result is unparsed and not result.is_unparsed:
            result = self._with_edits(result)
        return self._readable(result) if depth == 0 else result

    def _with_edits(self, result: FunctionResultContent) -> FunctionResultContent:
        """A result whose data a middleware has read, with a text that shows what it has changed there in place."""
        try:
            is_same = result.result == FunctionResultContent("", text=result.text).result
            text = result.text if is_same else dump_json(result.result)
        except Exception as error:
            return self._failure(error, None)
        return FunctionResultContent(result.call_id, text=text, is_error=result.is_error, exception=result.exception)

    def _readable(self, result: FunctionResultContent) -> FunctionResultContent:
        """`result`, or a failure if a middleware has put data in it that has no JSON form."""
        try:
            result.text  # noqa: B018
        except Exception as error:
            passthrough = self._pipeline.policy.passthrough
            if not (passthrough and passthrough(result.result)):
                return self._failure(error, None)
        return result

    async def _on_calling_thread(self, work: _ResultCoroutine) -> FunctionResultContent:
        """Run the rest of a sync caller's call. A middleware's timeout can't stop it there, so its result is kept."""
        import asyncio

        if self._expiry and is_being_cancelled():  # a retry within the timeout that has expired
            work.close()
            raise self._expiry
        job: ThreadJob[FunctionResultContent] = ThreadJob(run_inline, work)
        try:
            return await job.wait()
        except asyncio.CancelledError as cancellation:
            if job.outcome.cancelled():
                work.close()
                raise
            self._expiry = cancellation
            await outlast_cancellation(job.outcome)
        return job.result()

    def _with_call_id(self, result: FunctionResultContent) -> FunctionResultContent:
        """A middleware's own result may come from a cache, with the id of an earlier call."""
        call_id = self._pipeline.content.call_id
        if result.call_id == call_id:
            return result
        result = self._readable(result)
        return FunctionResultContent(call_id, result.result, result.text, result.is_error, result.exception)

    def _failure(self, error: Exception, last: FunctionResultContent | None) -> FunctionResultContent:
        """The result when a middleware has raised. `last` is the last that it was given or gave."""
        pipeline = self._pipeline
        is_private = isinstance(error, InvalidArguments)
        if not pipeline.has_run:
            result = pipeline.failure(error, failures.NOT_RUN, is_private)
            if last is not None and last.is_error and not failures.is_for_model(error):
                return last
            return result
        if pipeline.is_uncertain:
            sentence = failures.INTERRUPTED
        else:
            sentence = failures.RESULT_UNAVAILABLE if pipeline.has_returned else failures.RAN_AND_FAILED
        result = pipeline.failure(error, sentence, is_private)
        if result.text.startswith(sentence):
            return result
        return pipeline.error_result(f"{sentence} {result.text}", error)

    async def _shielded(self, work: _ResultCoroutine) -> FunctionResultContent:
        """Once a write has ended, a cancellation waits for the middleware, so that its result is audited and kept."""
        import asyncio

        pipeline = self._pipeline
        task = asyncio.ensure_future(result_or_error(work))
        try:
            await asyncio.wait([task])
            pipeline.batch.writes.cancellation = None  # any that a write put off came from a middleware's own timeout
        except asyncio.CancelledError as cancellation:
            self._is_cancelled = True
            pipeline.batch.writes.cancellation = cancellation
            if not pipeline.has_ended:
                task.cancel()
                while not pipeline.has_ended and not task.done():  # a sync write takes as long as it takes
                    await outlast_cancellation(task, time.monotonic() + 1)
            await outlast_cancellation(task, time.monotonic() + _SECONDS_FOR_MIDDLEWARE)
            # The caller gets its own cancellation and not the inner task's, which anyio's scopes wouldn't recognise.
            if task.cancel() or task.cancelled() or isinstance(task.result(), asyncio.CancelledError):
                raise
            pipeline.batch.writes.cancellation = cancellation
        outcome = task.result()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def _is_cancellation(error: BaseException) -> bool:
    import asyncio

    return isinstance(error, asyncio.CancelledError) and is_being_cancelled()


async def _throw_cancellation(generator: Any, cancellation: BaseException) -> object:
    """Show async middleware a cancellation. It goes on only if that came from its own timeout, which withdraws it."""
    try:
        step = await generator.athrow(cancellation)
    except Exception:
        if not is_being_cancelled():
            raise
    else:
        if not is_being_cancelled():
            return step
        await _close(generator, GeneratorExit())
    raise cancellation


async def _close(generator: Any, error: BaseException) -> None:
    """End a middleware with `error`, whatever it does about that."""
    with contextlib.suppress(Exception, type(error)):
        if type(generator) is AsyncGeneratorType:
            await generator.athrow(error)
            await generator.aclose()
        else:
            generator.throw(error)
            generator.close()
