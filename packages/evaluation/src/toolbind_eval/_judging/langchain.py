"""A judge on a LangChain chat model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from toolbind import ChatMessage, ChatResponse, Usage
from toolbind.kit import dump_json

from .._errors import require
from .judge import chat_messages, refuses

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class LangChainJudge:
    """Judges with a chat model, at temperature 0 unless the model was given a temperature."""

    def __init__(self, model: BaseChatModel) -> None:
        require("langchain_core", "langchain")
        self.model = model
        fields = vars(model)
        chosen = fields.get("temperature") is not None and "temperature" in model.model_fields_set
        self._cold = "temperature" in fields and not chosen
        self._structured = True
        self.identity = _identity(model)
        """What the judge's replies depend on."""

    async def complete(self, messages: list[ChatMessage], schema: dict[str, Any]) -> ChatResponse:
        """Ask for structured output at temperature 0, and go without either one if the model refuses it."""
        while True:
            cold, structured = self._cold, self._structured
            model = self.model.model_copy(update={"temperature": 0}) if cold else self.model
            try:
                if not structured:
                    return _response(await model.ainvoke(chat_messages(messages)))
                titled = {"title": "verdict", "description": "Record the verdict.", **schema}
                output: Any = await model.with_structured_output(titled, include_raw=True).ainvoke(
                    chat_messages(messages)
                )
                return _response(output["raw"])
            except Exception as error:
                if cold and refuses(error, "temperature"):
                    self._cold = False
                elif structured and (
                    isinstance(error, NotImplementedError)
                    or refuses(error, "response_format", "json_schema", "tool_choice")
                ):
                    self._structured = False
                else:
                    raise


def _response(message: Any) -> ChatResponse:
    # The raw reply is read, not LangChain's parse of it, which completes JSON that was cut off.
    text = dump_json(message.tool_calls[0]["args"]) if message.tool_calls else str(message.text)
    usage = message.usage_metadata
    tokens = usage and Usage(usage["input_tokens"], usage["output_tokens"])
    return ChatResponse(text, tokens, message.response_metadata.get("model_name"))


def _identity(model: Any) -> dict[str, Any]:
    """The model's class and its plain fields. Clients are left out, and so are keys, which are `SecretStr`s."""
    fields = {name: value for name, value in vars(model).items() if _is_data(value)}
    if bound := getattr(model, "bound", None):  # what `bind` and `with_retry` return
        fields["bound"] = _identity(bound)
    endpoint = getattr(getattr(model, "root_client", None), "base_url", "")
    return {"class": type(model).__qualname__, "endpoint": str(endpoint), "fields": fields}


def _is_data(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)
