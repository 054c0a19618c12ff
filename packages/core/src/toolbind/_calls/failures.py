"""What the model is told when a call doesn't run, or fails."""

import logging
import re
from collections.abc import Iterable

from .._arguments.faults import shorten
from .._data.errors import ArgumentError, ResultError, ToolError, ToolTimeout
from .._data.run import Deny
from .._results.limits import TooLarge

logger = logging.getLogger("toolbind")

FAILED = "The tool failed with an internal error."
NOT_RUN = "The tool did not run, because of an internal error."
RESULT_UNAVAILABLE = "The tool did run, but its result can't be shown."
RAN_AND_FAILED = "The tool did run, but it failed."
DENIED = "The call was not approved, so the tool did not run."
DECISION_USED = "The decision on this reply has already been used, so the tool did not run again."
VALUES_CHANGED = "The arguments no longer give the values that were approved, so the tool did not run."
NOT_APPROVED = "The tool did not run, because it needs approval and got none."
NEEDS_NEW_APPROVAL = "The application changed the arguments, and those were not approved, so the tool did not run."
_MAY_HAVE_RUN = "It may have taken effect, so check before you repeat it."
INTERRUPTED = f"The call was interrupted before it returned. {_MAY_HAVE_RUN}"
EARLIER_WRITE_RUNS = "An earlier call timed out and is still running, so this one did not run."
CUT_OFF = "The reply was cut off, so this call did not run."
USER_SPOKE_SINCE = "The conversation went on without this call, so it did not run."


def denial(decision: object) -> str:
    if isinstance(decision, Deny) and decision.reason:
        return f"{DENIED} The reason: {decision.reason}"
    return DENIED


def not_runnable(name: object, is_declared: bool, names: Iterable[str]) -> str:
    """The answer to a call of a declaration or of an unknown tool."""
    name = shorten(str(name), 100)
    if is_declared:
        return f"The tool {name!r} is run by the application, which has not run it."
    return shorten(f"There is no tool named {name!r}. The tools are: {', '.join(names) or 'none'}.", 2000)


def without_values(error: ArgumentError) -> str:
    """The error's text without the values that it quotes, since middleware may have put secrets among them."""
    return re.sub(r", got .*", "", str(error))


def is_for_model(error: Exception) -> bool:
    return isinstance(error, ToolError | ArgumentError)


def with_warning(message: str) -> str:
    """The message for a write of unknown outcome, which a model would otherwise simply try again."""
    if "check before you repeat" in message:
        return message
    if message[-1:].isalnum():
        message += "."
    return f"{message} {_MAY_HAVE_RUN}"


def internal_failure(name: str, error: Exception, is_detailed: bool, sentence: str = FAILED) -> str:
    """Log an exception whose text is not for the model, and give what the model is told instead."""
    logger.error("The tool %r failed", name, exc_info=error)
    if sentence is FAILED and isinstance(error, ToolTimeout):
        return f"{error} It may still finish, so check before you repeat the call."
    if sentence is FAILED and isinstance(error, ResultError):
        sentence = RESULT_UNAVAILABLE
        if error.may_be_undone:
            sentence += " That counts as a failure, so its changes may have been rolled back."
        if isinstance(error, TooLarge):
            return f"{sentence} {error} Ask for less."
    if is_detailed:
        return f"{sentence} {type(error).__name__}: {error}"
    return sentence
