"""`generate_content`, for the tool loop."""

import re
from collections.abc import AsyncIterator, Callable
from typing import Any

from google.genai import errors, types

from toolbind import ChatMessage, DefinitionError, FunctionResultContent, kit

from . import _config, _replies, _stream, _wire, _writing
from ._contents import Json, calls_in, content_of, responses_in, with_responses_first
from ._definitions import declared, function_names, has_computer_use, hosted_tools
from ._transcript import NO_SIGNATURE, call_of, read_history

_MAX_REQUEST_BYTES, _MAX_IMAGES, _MAX_FUNCTIONS = 100_000_000, 3000, 512
_ABOUT_SIGNATURES = re.compile(r"thought.?signature", re.IGNORECASE)
_NEEDS_GEMINI_3 = re.compile(r"multimodal function response|with a response mime type", re.IGNORECASE)


def open_calls_of(content: Json, is_caller_handled: Callable[[str], bool]) -> kit.OpenCalls:
    """A reply's calls. `is_caller_handled` tells by its name whether only the caller can answer a call."""
    open_calls = kit.OpenCalls([])
    for position, call in enumerate(calls_in(content)):
        open_calls.calls.append(call_of(call))
        if is_caller_handled(call.get("name", "")):
            open_calls.caller_handled.add(position)
            open_calls.calls[position].name = call["name"]
    return open_calls


class GeminiDialect(kit.Dialect[Any]):
    """Translates between the loop and `generate_content`, on the Gemini API or Vertex AI."""

    transcript = staticmethod(read_history)
    history_params = ("config",)

    def __init__(self, client: Any, is_async: bool) -> None:
        self._client = client  # the SDK closes a client that nothing refers to
        self._models = getattr(client, "aio", client).models if is_async else client.models
        self._is_async = is_async
        self._files = kit.FileBudget(_MAX_REQUEST_BYTES, lambda note: {"text": note})
        self._written_reply: Json = {"parts": []}
        """The model's latest content in a history that is being written. Its calls give the results their names."""
        self._own_names: set[str] = set()
        self._hosted_names: set[str] = set()
        self._has_computer_use = False
        self._is_older_model = self._was_refused_as_older = False
        self._preamble: list[Json] = []
        """The contents that are sent before the history."""
        self._last_sent: list[Json] = []
        self._refused_signatures: set[str] = set()

    def history_in(self, params: Json) -> list[Any]:
        config = params["config"]
        return [_config.system_parts(config.get("system_instruction")), config.get("cached_content")]

    def write(self, message: ChatMessage) -> list[Json]:
        if message.role == "tool":
            results = [each for each in message.contents if isinstance(each, FunctionResultContent)]
            return with_responses_first(self._written_reply, _writing.response_content(results))
        return list(map(self._remember_reply, _writing.write(message)))

    def sendable(self, message: Any) -> Json:
        content = content_of(message)
        return self._remember_reply(content | {"parts": list(map(_writing.sendable_part, content["parts"]))})

    def _remember_reply(self, content: Json) -> Json:
        if content["role"] == "model":
            self._written_reply = content
        return content

    def with_offer(self, params: Json, offer: kit.Offer) -> Json:
        if unknown := sorted(params.keys() - {"model", "config"}):
            raise DefinitionError(f"Gemini takes only model and config. Put {', '.join(unknown)} in config.")
        config = _config.config_dict(params.get("config"))
        own = declared(offer.toolset)
        hosted = hosted_tools(offer.hosted) + config.get("tools", [])
        self._own_names = function_names(own)
        self._hosted_names = function_names(hosted)
        self._has_computer_use = has_computer_use(hosted)
        self._is_older_model = self._was_refused_as_older or _wire.is_before_gemini_3(params.get("model"))
        _config.add_tools(config, own + hosted, offer)
        if not (self._is_older_model or self._models.vertexai):  # neither takes the setting
            _config.include_server_calls(config)
        has_tools = bool(own or hosted)  # also where they are in a cache, and not in the config
        self._preamble = _config.add_output(config, offer, takes_schema=not (self._is_older_model and has_tools))
        return params | {"config": types.GenerateContentConfig(**config)}  # the SDK would check a dict on each turn

    def send(self, messages: list[Json], params: Json, stream: bool) -> Any:
        self._last_sent = messages
        if system := [part for content in messages if content["role"] == "system" for part in content["parts"]]:
            parts = _config.system_parts(params["config"].system_instruction) + system
            update = {"system_instruction": types.Content.model_validate({"parts": parts})}
            params = params | {"config": params["config"].model_copy(update=update)}
            messages = [content for content in messages if content["role"] != "system"]
        if self._refused_signatures:
            messages = _wire.without_signatures(messages, self._refused_signatures)
        messages = self._files.fit(messages, _wire.files_in(messages), _MAX_IMAGES)
        contents = _wire.on_wire(messages, takes_result_files=not self._is_older_model)
        params = params | {"contents": self._preamble + contents}
        if self._is_async:
            return self._asend(params, stream)
        if stream:
            return self._models.generate_content_stream(**params)
        return _replies.response_json(self._models.generate_content(**params))

    async def _asend(self, params: Json, stream: bool) -> Json | AsyncIterator[Any]:
        if stream:
            return _stream.closable_stream(await self._models.generate_content_stream(**params))
        return _replies.response_json(await self._models.generate_content(**params))

    def read(self, reply: Json, history: list[Json]) -> kit.Reply:
        return _replies.read(reply, len(history), self._hosted_names)

    def assembler(self) -> _stream.ChunkAssembler:
        return _stream.ChunkAssembler()

    def open_calls(self, messages: list[Json]) -> kit.OpenCalls:
        start = kit.after_last_reply(messages, "model")
        if not start:
            return kit.OpenCalls([])
        open_calls = open_calls_of(messages[start - 1], self._is_caller_handled)
        rest = messages[start:]
        result_ids = [response.get("id") for content in rest for response in responses_in(content)]
        open_calls.answered = kit.answered_positions(open_calls.calls, result_ids)
        open_calls.user_spoke_since = len(result_ids) < sum(len(content["parts"]) for content in rest)
        return open_calls

    def _is_caller_handled(self, name: str) -> bool:
        return name in self._hosted_names or (self._has_computer_use and name not in self._own_names)

    def add_results(self, messages: list[Json], results: list[FunctionResultContent]) -> None:
        start = kit.after_last_reply(messages, "model")
        answers = _writing.response_content(results)
        messages[start:] = with_responses_first(messages[start - 1], messages[start:] + answers)

    def relax_tool_choice(self, params: Json) -> Json:
        if _config.calling_mode(params["config"]) != "ANY":
            return params
        tool_config = params["config"]["tool_config"] | {"function_calling_config": {"mode": "AUTO"}}
        return params | {"config": params["config"] | {"tool_config": tool_config}}

    def adapt_to(self, error: Exception) -> bool:
        if not isinstance(error, errors.ClientError):
            return False
        if error.code == 400 and _ABOUT_SIGNATURES.search(str(error)):
            # The Gemini API and Vertex AI refuse each other's signatures, and a history doesn't say whose it has.
            untried = (_wire.signatures_in(self._last_sent) | {NO_SIGNATURE}) - self._refused_signatures
            self._refused_signatures |= untried
            return bool(untried)
        if error.code == 400 and not self._is_older_model and _NEEDS_GEMINI_3.search(str(error)):
            self._was_refused_as_older = True  # a tuned model may have any name
            return True
        return self._files.shrink(error.code, error)

    def advice(self, error: Exception) -> str:
        count = len(self._own_names | self._hosted_names)
        if count <= _MAX_FUNCTIONS or getattr(error, "code", None) != 400:
            return ""
        return f"Gemini takes {_MAX_FUNCTIONS} functions, and these are {count}. Pass tools.searchable()."
