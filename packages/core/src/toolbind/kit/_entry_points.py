"""An adapter's four ways to run the loop, from one function that sets it up."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec

from .._data.run import Run
from ._dialect import MessageT
from ._loop import ToolLoop
from ._streams import AsyncStream, Stream

P = ParamSpec("P")


def entry_points(
    make_loop: Callable[P, ToolLoop[MessageT]],
) -> tuple[
    Callable[P, Run[MessageT]],
    Callable[P, Coroutine[Any, Any, Run[MessageT]]],
    Callable[P, Stream[MessageT]],
    Callable[P, AsyncStream[MessageT]],
]:
    """`run`, `arun`, `stream` and `astream`, each with the parameters and the docstring of `make_loop`."""

    def run(*args: P.args, **kwargs: P.kwargs) -> Run[MessageT]:
        return make_loop(*args, **kwargs).run()

    async def arun(*args: P.args, **kwargs: P.kwargs) -> Run[MessageT]:
        return await make_loop(*args, **kwargs).arun()

    def stream(*args: P.args, **kwargs: P.kwargs) -> Stream[MessageT]:
        return make_loop(*args, **kwargs).stream()

    def astream(*args: P.args, **kwargs: P.kwargs) -> AsyncStream[MessageT]:
        return make_loop(*args, **kwargs).astream()

    parameters = inspect.signature(make_loop).replace(return_annotation=inspect.Signature.empty)
    for function in (run, arun, stream, astream):
        function.__qualname__, function.__module__ = function.__name__, make_loop.__module__
        function.__doc__ = f"{getattr(ToolLoop, function.__name__).__doc__}\n\n{inspect.getdoc(make_loop)}"
        vars(function)["__signature__"] = parameters
    return run, arun, stream, astream
