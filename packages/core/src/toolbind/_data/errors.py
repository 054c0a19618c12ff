"""The exception tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .content import FunctionResultContent
    from .run import ApprovalRequest, Run


class ToolbindError(Exception):
    """The base of every error that toolbind raises."""


class DefinitionError(ToolbindError):
    """For the developer: a function can't be made into a tool as it is written."""


class BindingError(ToolbindError):
    """For the developer: a service, a context value or an instance that the function needs wasn't supplied."""

    results: Sequence[FunctionResultContent] = ()
    """From a toolset, the answers to the calls that had started before `create_instance` gave a wrong object."""


class WrongInstance(BindingError):
    """`create_instance` gave None, or an object of another class than the method's."""


class ArgumentError(ToolbindError):
    """For the model: its arguments were refused, and the function didn't run."""


class InvalidArguments(ArgumentError):
    """An `ArgumentError` that lists faults, and so quotes the values that it was given."""


class ToolError(ToolbindError):
    """Raise this from a tool to tell the model what went wrong. Other exceptions give it only a fixed sentence.

    With `is_uncertain`, a write may or may not have taken effect. The model is warned, and a journal records that.
    """

    is_uncertain = False

    def __init__(self, *args: object, is_uncertain: bool = False) -> None:
        super().__init__(*args)
        self.is_uncertain = is_uncertain


class ResultError(ToolbindError):
    """The function ran, but its result can't be serialized or is too large."""

    may_be_undone = False
    """Whether a `PerCall` service saw this error, and so may have rolled back."""


class ToolTimeout(ToolbindError, TimeoutError):
    """The function passed its `timeout`. A sync function may still be running."""


class JournalError(ToolbindError):
    """The journal can't be reached or written, or has a newer format. No call starts without it."""

    results: Sequence[FunctionResultContent] = ()
    """From a toolset, the answers to the calls that had started."""


class ApprovalRequired(ToolbindError):
    """No call of the batch ran, because `requests` wait for a decision."""

    def __init__(self, requests: Sequence[ApprovalRequest]) -> None:
        self.requests = list(requests)
        super().__init__(self.requests)

    def __str__(self) -> str:
        names = ", ".join(request.name for request in self.requests)
        return f"Approval is needed for {names}. Call again with approvals={{request.id: True or False}}."


class OperationCancelled(ToolbindError):
    """A `CancellationToken` was cancelled.

    From a toolset, `results` answers the calls that had started. From a tool loop, `run` holds everything so far.
    """

    results: Sequence[FunctionResultContent] = ()
    run: Run[Any] | None = None


class RunError(ToolbindError):
    """A tool loop couldn't go on. `run` holds everything so far, and `__cause__` is the original error."""

    def __init__(self, message: str, run: Run[Any]) -> None:
        super().__init__(message)
        self.run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.run)


FAILED_COMMIT = "The tool had returned. This was raised while one of its services was released."
"""The note on such an exception. What the function did outside that service stands, and the commit may have arrived."""


def leaves_outcome_unknown(error: Exception) -> bool:
    """Whether a call that ended with `error` may have done its work all the same."""
    if isinstance(error, ToolError):
        return error.is_uncertain
    if FAILED_COMMIT in getattr(error, "__notes__", ()):
        return True
    if isinstance(error, ExceptionGroup):
        return any(map(leaves_outcome_unknown, error.exceptions))
    return isinstance(error, ToolTimeout)
