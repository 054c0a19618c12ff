"""The functions that every adapter has, made from the few that differ between them."""

import inspect
import textwrap
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar

from .._calls.batch import Batch
from .._data.cancellation import CancellationToken
from .._data.content import FunctionResultContent
from .._data.run import Decision
from .._loop.answer import prepare_reply
from .._loop.dialect import MessageT, OpenCalls
from .._loop.options import LoopOptions
from .._loop.tools import Tools, split_tools
from .._toolset.toolset import Toolset
from .._wire.native_search import native_search
from .._wire.truncation import MAX_RESULT_CHARS, all_truncated, check_result_limit

P = ParamSpec("P")
LoopT = TypeVar("LoopT")
ResultT = TypeVar("ResultT")
ReplyT = TypeVar("ReplyT", contravariant=True)
AnswersT = TypeVar("AnswersT", covariant=True)
_Read = Callable[[ReplyT, Sequence[Mapping[str, Any]]], tuple[OpenCalls, bool]]
_Write = Callable[[list[FunctionResultContent], Any], list[MessageT]]

_TOOLS = "tools: A `Toolset`, or a list of functions, toolsets and the definitions of the provider's hosted tools."
_RAISES = """Raises:
    RunError: A request failed, or a limit was reached. The error's `run` has the work so far, ready to resume.
    BindingError: A tool lacks a service or a context value, so none of the reply's calls has run.
    OperationCancelled: The token was cancelled. The error's `run` has the work so far."""


def entry_point(make_loop: Callable[P, LoopT], drive: Callable[[LoopT], ResultT]) -> Callable[P, ResultT]:
    """One of `run`, `arun`, `stream` and `astream`. Each is made alone, so that type checkers follow `output`.

    Args:
        make_loop: Sets up a `ToolLoop`. The function gets its parameters and their `Args`, and the loop's options.
        drive: The method of that name, such as `ToolLoop.run`.
    """

    def start(*args: P.args, **kwargs: P.kwargs) -> Any:
        return drive(make_loop(*args, **kwargs))

    async def astart(*args: P.args, **kwargs: P.kwargs) -> Any:
        return await start(*args, **kwargs)

    function: Any = astart if inspect.iscoroutinefunction(drive) else start
    function.__name__ = function.__qualname__ = drive.__name__
    function.__module__ = make_loop.__module__
    function.__doc__ = _docstring(make_loop, drive)
    parameters = {**inspect.signature(LoopOptions).parameters, **inspect.signature(make_loop).parameters}
    function.__signature__ = inspect.Signature(sorted(parameters.values(), key=lambda parameter: parameter.kind))
    return function  # type: ignore[no-any-return]


def _docstring(make_loop: Callable[..., Any], drive: Callable[..., Any]) -> str:
    """The text of `drive`, with one list of the adapter's parameters and the loop's options."""
    parameters = [_TOOLS, *_parameter_lines(make_loop), *_parameter_lines(LoopOptions)]
    listed = textwrap.indent("\n".join(parameters), "    ")
    return f"{inspect.getdoc(drive)}\n\nArgs:\n{listed}\n\n{_RAISES}"


def _parameter_lines(documented: object) -> list[str]:
    _, _, section = (inspect.getdoc(documented) or "").partition("Args:\n")
    return textwrap.dedent(section).splitlines()


class _Answer(Protocol[ReplyT, AnswersT]):
    """The signature of an adapter's `answer` and `aanswer`."""

    def __call__(
        self,
        tools: Tools,
        reply: ReplyT,
        *,
        approvals: Mapping[str, Decision] | None = None,
        cancellation: CancellationToken | None = None,
        max_result_chars: int | None = MAX_RESULT_CHARS,
    ) -> AnswersT: ...


def answer_functions(
    read: _Read[ReplyT],
    write: _Write[MessageT],
    native: Callable[[Toolset, Sequence[Mapping[str, Any]]], tuple[_Read[Any], _Write[Any]]] | None = None,
    parse: Callable[[ReplyT], Any] | None = None,
) -> tuple[_Answer[ReplyT, list[MessageT]], _Answer[ReplyT, Coroutine[Any, Any, list[MessageT]]]]:
    """An adapter's `answer` and `aanswer`.

    Args:
        read: From a reply and the hosted tools, to its calls and whether it was cut off.
        write: From the results and the reply, to the messages that follow it.
        native: From a toolset that has a `native_search`, and the hosted tools, to the `read` and `write` for them.
        parse: From the reply to a form of the adapter's own, which `read` and `write` then get in its place.
    """

    def prepare(
        tools: Tools, reply: ReplyT, approvals: Mapping[str, Decision] | None, cancellation: CancellationToken | None
    ) -> tuple[Batch, _Write[MessageT], Any]:
        toolset, hosted = split_tools(tools)
        if parse:
            reply = parse(reply)
        read_reply, write_results = read, write
        if native and native_search(toolset):
            read_reply, write_results = native(toolset, hosted)
        open_calls, is_cut_off = read_reply(reply, hosted)
        return prepare_reply(toolset, open_calls, is_cut_off, approvals, cancellation), write_results, reply

    def answer(
        tools: Tools,
        reply: ReplyT,
        *,
        approvals: Mapping[str, Decision] | None = None,
        cancellation: CancellationToken | None = None,
        max_result_chars: int | None = MAX_RESULT_CHARS,
    ) -> list[MessageT]:
        """Run the calls in the model's reply, and give what to append after it. If it was cut off, none runs.

        Args:
            tools: The tools that the request offered.
            reply: The SDK's reply, or the same as a dict.
            approvals: Decisions by request id, after an `ApprovalRequired`.
            cancellation: Stops the calls when it is cancelled.
            max_result_chars: How much of a result's text the model gets. None is all of it.

        Raises:
            ApprovalRequired: Some call waits for a decision, so none has run.
        """
        check_result_limit(max_result_chars)
        batch, write, reply = prepare(tools, reply, approvals, cancellation)
        return write(all_truncated(batch.run(), max_result_chars), reply)

    async def aanswer(
        tools: Tools,
        reply: ReplyT,
        *,
        approvals: Mapping[str, Decision] | None = None,
        cancellation: CancellationToken | None = None,
        max_result_chars: int | None = MAX_RESULT_CHARS,
    ) -> list[MessageT]:
        """Run the calls in the model's reply from async code, and give what to append after it, as `answer` does."""
        check_result_limit(max_result_chars)
        batch, write, reply = prepare(tools, reply, approvals, cancellation)
        return write(all_truncated(await batch.arun(), max_result_chars), reply)

    for function in (answer, aanswer):
        function.__qualname__, function.__module__ = function.__name__, read.__module__
    return answer, aanswer
