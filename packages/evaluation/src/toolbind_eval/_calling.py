"""Calling users' code, which may be sync or async."""

import dis
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

from toolbind.kit import run_in_thread

_COMPUTING = frozenset("abs all any bool float int isinstance len list max min round set sorted str sum".split())  # noqa: SIM905


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def never_waits(function: object) -> bool:
    """Whether a function can reach nothing but its arguments and builtins that only compute."""
    if type(function) is not FunctionType or function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        return False
    return all(
        step.argval in _COMPUTING and step.argval not in function.__globals__
        for code in code_in(function.__code__)
        for step in dis.get_instructions(code)
        if step.opname in ("LOAD_GLOBAL", "IMPORT_NAME")
    )


def code_in(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_in(constant)


async def call(function: Callable[..., Any], *args: Any) -> Any:
    """Call without blocking the event loop, and await whatever comes back awaitable."""
    result = function(*args) if is_async(function) else await run_in_thread(function, *args)
    return await result if inspect.isawaitable(result) else result


def is_own_fault(error: BaseException) -> bool:
    """Whether users' code failed, as opposed to being interrupted or cancelled from outside."""
    if isinstance(error, Exception | SystemExit):
        return True
    import asyncio

    if not isinstance(error, asyncio.CancelledError):
        return False
    try:
        task = asyncio.current_task()
    except RuntimeError:
        return True
    return task is None or not task.cancelling()
