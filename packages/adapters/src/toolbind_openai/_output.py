"""Asking for a typed answer beside tools.

OpenAI's service holds only the answer to a response format. llama.cpp, vLLM and Ollama hold the whole reply to it, so
the model can't call a tool and makes its answer up, and nothing in the reply shows that. So any server but OpenAI's
gets the schema in the system prompt, and gets the format only when no call is expected.
"""

import re
from typing import Any
from urllib.parse import urlsplit

from ._common import Json

SCRIPTED_URL = "http://127.0.0.1:0/v1"
"""The address of a scripted client, which plays OpenAI's service. No server can have this port."""

_OPENAI_HOST = re.compile(r".*\.openai\.(azure\.)?com")


def is_openai(client: Any) -> bool:
    """Whether the client is for OpenAI's own service, or Azure's copy of it."""
    address = str(getattr(client, "base_url", ""))
    return address.startswith(SCRIPTED_URL) or bool(_OPENAI_HOST.fullmatch(urlsplit(address).hostname or ""))


def starts_with_system(messages: list[Json]) -> bool:
    return bool(messages) and messages[0].get("role") in ("system", "developer")


def with_instruction(messages: list[Json], instruction: str, text_type: str) -> list[Json]:
    """The messages with `instruction` in their system message, since many chat templates take only one."""
    if not starts_with_system(messages):
        return [{"role": "system", "content": instruction}, *messages]
    content = messages[0]["content"]
    if isinstance(content, str):
        content = f"{content}\n\n{instruction}"
    else:
        content = [*content, {"type": text_type, "text": instruction}]
    return [messages[0] | {"content": content}, *messages[1:]]
