"""Keeping credentials out of error messages, which are stored, printed and put in reports."""

import os
import re

SECRET_NAME = re.compile(r"(key|token|secret|password|authorization|cookie)$", re.IGNORECASE)
_SHORTEST = 8  # anything shorter is a placeholder, and would be found in ordinary words
_SHAPES = re.compile(
    r"""( \bBearer\ (?=[^\s'"]{0,64}\d) | [?&](?:key|token|access_token|sig)=
        | api[ _-]?key(?:\ provided)?['"]?\ ?[:=]\ ?b?['"]?(?=[^\s'"]{0,64}\d)
        | \b(?=sk-[\w-]{16}) ) [^\s'"&,]+
      | (://) [^\s/@]+ (?=@)""",
    re.IGNORECASE | re.VERBOSE,
)


def without_secrets(text: str, *known: object) -> str:
    """Hide the `known` keys, those in the environment, and what stands where HTTP clients put one."""
    for secret in (*known, *(os.environ[name] for name in os.environ if SECRET_NAME.search(name))):
        if isinstance(secret, str) and len(secret := secret.strip()) >= _SHORTEST:
            text = text.replace(secret, "***")
    return _SHAPES.sub(r"\1\2***", text)
