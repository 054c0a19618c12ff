"""The Messages API, for the tool loop."""

from collections.abc import Iterable, Mapping
from typing import Any

from toolbind import ChatMessage, DefinitionError, FunctionResultContent, Usage, kit

from . import _messages
from ._definitions import STRICT_RULES, offered
from ._files import MAX_REQUEST_BYTES, within_limits
from ._messages import open_calls_of, result_messages
from ._stream import MessageAssembler
from ._tool_search import with_references
from ._transcript import Json, transcript

_FINISH_REASONS = {
    None: "stop",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "pause_turn": "pause",
    "compaction": "pause",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
# Anthropic's own service, and its copies in the three clouds.
_ANTHROPIC_HOSTS = r".*\.(anthropic\.com|api\.aws|googleapis\.com|ai\.azure\.com)|bedrock-.*\.amazonaws\.com"
# Left at the end of a cut-off reply, these have no signature or no result, and the API refuses them.
_NEVER_LAST = ("thinking", "redacted_thinking", "server_tool_use", "mcp_tool_use")


def _finish_reason(reply: object) -> str:
    return _FINISH_REASONS.get(kit.field_of(reply, "stop_reason"), "incomplete")


def is_cut_off(reply: object) -> bool:
    """Whether the model stopped early, so that the reply's calls must not run."""
    return _finish_reason(reply) not in ("stop", "pause")


def hosted_names(hosted: Iterable[Mapping[str, Any]]) -> set[Any]:
    return {tool.get("name") for tool in hosted}


class MessagesDialect(kit.Dialect[Any]):
    """Translates between the loop and the Messages API."""

    transcript = staticmethod(transcript)
    history_params = ("system",)

    def __init__(self, client: Any) -> None:
        self._client = client
        self._hosted_names: set[str] = set()
        self._search: kit.NativeSearch | None = None
        self._container: Any = None
        self._container_id: str | None = None
        self._output = kit.OutputRequest(client, _ANTHROPIC_HOSTS, no_calls={"type": "none"})
        self._has_answered = False
        self._files = kit.FileBudget(MAX_REQUEST_BYTES, lambda note: {"type": "text", "text": note})

    def write(self, message: ChatMessage) -> list[Json]:
        return _messages.write(message)

    def sendable(self, message: Json) -> Json:
        return _messages.sendable(message)

    def with_offer(self, params: Json, offer: kit.Offer) -> Json:
        params = dict(params)
        self._container = params.get("container")
        self._hosted_names = hosted_names(offer.hosted)
        self._search = kit.native_search(offer.toolset)
        output = kit.strict_schema(offer.output, STRICT_RULES) if offer.output else None
        if offer.output and not output:  # the API's formats are always strict, so it has none for maps and the like
            self._output.prepare(offer, params, {})
        elif offer.output:
            config = params.get("output_config") or {}
            if config.get("format"):
                raise DefinitionError("Pass output or a format in output_config, not both.")
            config = {**config, "format": {"type": "json_schema", "schema": output}}
            self._output.prepare(offer, params, {"output_config": config})
        if self._output.instruction:
            params["system"] = _messages.as_blocks(params.get("system")) + _messages.as_blocks(self._output.instruction)
        if definitions := offered(offer, output):
            params["tools"] = definitions
        elif not params.get("mcp_servers"):
            params.pop("tool_choice", None)  # a request without any tools is refused if it has one
        choice = params.get("tool_choice") or {}
        if "name" in choice:
            params["tool_choice"] = {**choice, "name": kit.wire_names(offer.toolset).wire(choice["name"])}
        return params

    def send(self, messages: list[Json], params: Json, stream: bool) -> Any:
        params = params | self.state() | self._output.params(self._has_answered)
        if stream:
            params["stream"] = True
        if self._search:
            messages = with_references(messages, self._search)
        system, messages = _messages.split_system(messages)
        if system:
            system = _messages.as_blocks(params.get("system")) + system
            is_plain_text = len(system) == 1 and system[0].keys() == {"type", "text"}
            params["system"] = system[0]["text"] if is_plain_text else system
        messages = within_limits(_messages.with_legal_ids(messages), self._files)
        return self._client.messages.create(messages=messages, **params)

    def read(self, reply: Any, history: list[Json]) -> kit.Reply:
        if not isinstance(reply, dict):
            reply = kit.plain(reply)
        if not isinstance(kit.field_of(reply, "content"), list):
            raise kit.BrokenReply(f"the reply has no content: {str(reply)[:300]}")
        blocks = _messages.sendable(reply)["content"]
        if reply.get("stop_reason") == "schema_enforcement_failed":
            blocks = []
        while is_cut_off(reply) and blocks and blocks[-1]["type"] in _NEVER_LAST:
            blocks.pop()
        calls = [block for block in blocks if block["type"] == "tool_use"]
        ids = kit.unique_ids([call.get("id") for call in calls], origin=[reply.get("id"), len(history)])
        for call, call_id in zip(calls, ids, strict=True):
            call.update(id=call_id, input=kit.argument_object(call.get("input")))  # some servers give it as text
            if call.get("name") not in self._hosted_names and not call.get("toolset_name"):
                call["name"] = kit.WireNames.legal(call.get("name"))
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        if not text.strip():  # the API refuses a message whose text is blank
            blocks = [block for block in blocks if block["type"] != "text"]
        if container := reply.get("container"):  # the code that called our tool is paused in this container
            self._container_id = container["id"]
        self._has_answered = _finish_reason(reply) == "stop" and not calls
        return kit.Reply(
            messages=[{"role": "assistant", "content": blocks}] if blocks else [],  # an empty one can't be sent back
            text=text,
            finish_reason=_finish_reason(reply),
            usage=_usage(reply.get("usage") or {}),
            model=reply.get("model"),
        )

    def assembler(self) -> MessageAssembler:
        return MessageAssembler()

    def open_calls(self, messages: list[Json]) -> kit.OpenCalls:
        start = kit.after_last_reply(messages)
        if not start:
            return kit.OpenCalls([])
        open_calls = open_calls_of(messages[start - 1], self._hosted_names)
        answers, rest = _results_and_rest(messages[start:])
        open_calls.answered = kit.answered_positions(open_calls.calls, [block["tool_use_id"] for block in answers])
        open_calls.user_spoke_since = bool(rest)
        return open_calls

    def add_results(self, messages: list[Json], results: list[FunctionResultContent]) -> None:
        start = kit.after_last_reply(messages)  # all the results must be in the one message that follows the calls
        answers, rest = _results_and_rest(messages[start:] + result_messages(results))
        messages[start:] = [{"role": "user", "content": answers}, *rest]

    def relax_tool_choice(self, params: Json) -> Json:
        choice = params.get("tool_choice") or {}
        if choice.get("type") not in ("any", "tool"):
            return params
        options = {key: value for key, value in choice.items() if key != "name"}
        return params | {"tool_choice": options | {"type": "auto"}}

    def adapt_to(self, error: Exception) -> bool:
        return self._output.adapt_to(error) or self._files.shrink(getattr(error, "status_code", None), error)

    def state(self) -> Json:
        if not self._container_id:
            return {}
        if isinstance(self._container, Mapping):  # it lists skills, and without an id would start a new container
            return {"container": {**self._container, "id": self._container.get("id") or self._container_id}}
        return {"container": self._container or self._container_id}


def _usage(usage: Json) -> Usage:
    """A reply's usage. The API's `input_tokens` leaves out the cache, and its totals leave out any compaction."""
    cache_reads = usage.get("cache_read_input_tokens") or 0
    cache_writes = usage.get("cache_creation_input_tokens") or 0
    own = Usage(
        input_tokens=(usage.get("input_tokens") or 0) + cache_reads + cache_writes,
        output_tokens=usage.get("output_tokens") or 0,
        cached_input_tokens=cache_reads,
        cache_write_tokens=cache_writes,
        reasoning_tokens=kit.field_of(usage.get("output_tokens_details"), "thinking_tokens") or 0,
    )
    compactions = [each for each in usage.get("iterations") or () if each.get("type") == "compaction"]
    return sum(map(_usage, compactions), own)


def _results_and_rest(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    """The result blocks in these messages, and the messages without them."""
    results: list[Json] = []
    rest = []
    for message in messages:
        content = message["content"]
        if not isinstance(content, str):
            results += [block for block in content if block["type"] == "tool_result"]
            content = [block for block in content if block["type"] != "tool_result"]
        if content:
            rest.append(message | {"content": content})
    return results, rest
