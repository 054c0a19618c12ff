"""toolbind for the OpenAI SDK: `chat` for Chat Completions, and `responses` for the Responses API."""

from toolbind.kit import needs_extra

with needs_extra("openai", "openai"):
    from . import chat, responses

from ._transcript import transcript

__all__ = ["chat", "responses", "transcript"]
