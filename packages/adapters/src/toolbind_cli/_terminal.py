"""The command's own output, kept apart from whatever tools print, and free of control codes."""

import contextlib
import logging
import os
import re
import sys
import traceback
from typing import TextIO

# Controls but for tab and newline, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class CommandError(Exception):
    """The command can't do its work. The message is all that the user needs."""


def harmless(text: str) -> str:
    """`text` with control codes spelled as JSON does, so that JSON text keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def tell(message: str, end: str = "\n") -> None:
    print(harmless(message), end=end, file=sys.stderr, flush=True)


def summary(error: BaseException) -> str:
    """An exception in a line, with the place where it was raised."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    has_place = frames and not isinstance(error, SyntaxError)  # whose text names the place already
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if has_place else ""
    return f"{type(error).__name__}: {error}{place}"


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a client may have closed stderr
            tell(self.format(record))


def show_log(with_tracebacks: bool) -> None:
    """Deal with the records that no handler of the target's takes. An exception's text may come from a model."""
    logging.lastResort = _Log(logging.WARNING)
    if not with_tracebacks:
        logging.lastResort.addFilter(lambda record: record.name != "toolbind" or not record.exc_info)


def take_stdout() -> TextIO:
    """The real stdout. Until the process ends, all else that it or its children write there goes to stderr."""
    sys.stdout.flush()
    own = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return own


def take_stdin() -> TextIO:
    """The real stdin. All else that reads it finds it empty."""
    if sys.stdin is None:
        raise CommandError("A server on stdio needs stdin, which is closed.")
    own = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return own
