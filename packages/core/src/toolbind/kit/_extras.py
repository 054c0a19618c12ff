"""A helpful error for a missing extra."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str, *modules: str) -> Iterator[None]:
    """Put it around an adapter's imports. If one of `modules` is missing, the error names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (missing := (error.name or "").partition(".")[0]) not in modules:
            raise
        message = f"{missing} is not installed. Install toolbind with its {extra!r} extra: toolbind[{extra}]."
        raise ModuleNotFoundError(message, name=missing) from None
