"""The Responses API, for the tool loop."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolbind import ChatMessage, DefinitionError, FunctionResultContent, Usage, kit

from . import _responses_items as items
from ._common import MAX_IMAGES, Json, cut_off_arguments, function_definitions, usage_of
from ._dialect import OpenAIDialect
from ._reasoning import for_server
from ._responses_stream import ResponseAssembler
from ._system_prompt import starts_with_system, with_instruction
from ._tool_search import ToolSearch, tool_search

_CUT_OFF_REASONS = {
    None: "length",
    "max_output_tokens": "length",
    "max_messages": "length",
    "content_filter": "content_filter",
}


def definitions(offer: kit.Offer, strict: bool | None) -> list[Json]:
    """The offer's tools in the format of Responses."""
    functions = [{"type": "function", **each} for each in function_definitions(offer.toolset, strict)]
    return [*functions, *kit.plain(offer.hosted)]


class ResponsesDialect(OpenAIDialect):
    """Translates between the loop and the Responses API."""

    history_params = ("instructions", "prompt")

    def __init__(self, client: Any, server_state: Json, stored: int) -> None:
        """With `server_state`, the server already has the first `stored` items of the history."""
        super().__init__(client, "input_text")
        self._server_state, self._stored = server_state, stored
        self._hosted: Sequence[Mapping[str, Any]] = ()
        self._search: ToolSearch | None = None
        self._store: bool | None = None
        self._written_reply: list[Json] = []
        self._chain_start: Json = {}
        """With `store=True` and no state yet, what a later run needs to go on from the server's copy."""

    def write(self, message: ChatMessage) -> list[Json]:
        written = items.write(for_server(message, self.server), self._written_reply)
        self._written_reply = written if message.role == "assistant" else []
        return written

    def sendable(self, message: Json) -> Json:
        return items.sendable(self._search.from_wire(message) if self._search else message)

    def with_offer(self, params: Json, offer: kit.Offer) -> Json:
        self._hosted = offer.hosted
        self._store = params.get("store")
        if output := self.output_format(offer):
            text = params.get("text") or {}
            if text.get("format"):
                raise DefinitionError("Pass output or a format in text, not both.")
            self.output.prepare(offer, params, {"text": {**text, "format": {"type": "json_schema", **output}}})
        params = self.with_tools(params, offer, definitions(offer, self.strictness(offer)), output)
        self._search = tool_search(offer.toolset, offer.hosted, self.strictness(offer))
        if self._search:
            params = params | {"tools": self._search.definitions(params["tools"])}
        return params

    def send(self, messages: list[Json], params: Json, stream: bool) -> Any:
        if params.get("background") and not stream:
            raise DefinitionError("With background=True the reply comes later. Leave it out, or use stream or astream.")
        params = params | self._server_state | self.output.params(self.has_answered)
        if stream:
            params["stream"] = True
        if self._search:
            messages = self._search.to_wire(messages)
        new = messages[self._stored :]
        if self.output.instruction and starts_with_system(new) and not (self._server_state or self._store):
            new = with_instruction(new, self.output.instruction, "input_text")
        elif self.output.instruction:  # unlike an item, these don't stay in the server's copy of the conversation
            params["instructions"] = "\n\n".join(filter(None, [params.get("instructions"), self.output.instruction]))
        return self.client.responses.create(input=self.files.fit(new, items.files_in(new), MAX_IMAGES), **params)

    def read(self, reply: Any, history: list[Json]) -> kit.Reply:
        if not isinstance(reply, dict):
            reply = kit.plain(reply)
        if not isinstance(reply, dict) or reply.get("status") not in (None, "completed", "incomplete"):
            problem = kit.field_of(reply, "error") or str(reply)[:300]
            raise kit.BrokenReply(f"the response is {kit.field_of(reply, 'status')}: {problem}")
        if reply.get("output") is None:
            raise kit.BrokenReply(f"the response has no output: {str(reply)[:300]}")
        output = list(map(self.sendable, reply["output"]))
        is_cut_off = items.is_cut_off(reply)
        while is_cut_off and output and output[-1].get("type") == "reasoning":
            output.pop()  # the API refuses reasoning that leads to nothing
        calls = [item for item in output if item.get("type") == "function_call"]
        self._repair_calls(calls, [reply.get("id"), len(history)], is_cut_off)
        self._follow_server(reply.get("id"), len(history) + len(output))

        messages = [item for item in output if item.get("type") == "message"]
        answers = [item for item in messages if item.get("phase") != "commentary"]
        parts = [part for item in answers for part in item.get("content") or ()]
        reason = "stop"
        if is_cut_off:
            reason = _CUT_OFF_REASONS.get(kit.field_of(reply.get("incomplete_details"), "reason"), "incomplete")
        elif any(part.get("type") == "refusal" for part in parts):
            reason = "refusal"
        elif messages and not answers:
            reason = "pause"  # the answer is yet to come
        self.has_answered = reason == "stop" and not items.open_calls_of(output, ()).calls
        return kit.Reply(
            messages=output,
            text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
            finish_reason=reason,
            usage=_usage(reply.get("usage") or {}),
            model=reply.get("model"),
        )

    def _repair_calls(self, calls: list[Json], origin: object, is_cut_off: bool) -> None:
        """Give the calls ids, names and arguments that a later request can carry."""
        for call, call_id in zip(calls, kit.unique_ids([call.get("call_id") for call in calls], origin), strict=True):
            call["call_id"] = call_id
            if is_cut_off:
                call["arguments"] = cut_off_arguments(call["arguments"])
            if not items.is_hosted(call, self._hosted):
                call["name"] = kit.WireNames.legal(call.get("name"))

    def _follow_server(self, response_id: str | None, length: int) -> None:
        """Note that the server now has the history's first `length` items, if it keeps any."""
        if not self._server_state and self._store is True:
            self._chain_start = {"previous_response_id": response_id, "stored": length}
        elif self._server_state and self._store is not False:
            self._stored = length
            if "previous_response_id" in self._server_state:
                self._server_state = {"previous_response_id": response_id}

    def assembler(self) -> ResponseAssembler:
        return ResponseAssembler()

    def open_calls(self, messages: list[Json]) -> kit.OpenCalls:
        reply = items.last_reply(messages)
        open_calls = items.open_calls_of(reply, self._hosted)
        open_calls.user_spoke_since = any(map(items.is_from_user, reply))
        return open_calls

    def add_results(self, messages: list[Json], results: list[FunctionResultContent]) -> None:
        reply = items.last_reply(messages)
        results_end = next((position for position, item in enumerate(reply) if items.is_from_user(item)), len(reply))
        end = len(messages) - len(reply) + results_end
        messages[end:end] = items.result_items(results, reply)

    def messages_on_server(self) -> int:
        return self._stored

    def state(self) -> Json:
        if self._server_state:
            return self._server_state | {"stored": self._stored}
        return self._chain_start


def _usage(usage: Json) -> Usage:
    return usage_of(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        total_tokens=usage.get("total_tokens") or 0,
        input_details=usage.get("input_tokens_details") or {},
        output_details=usage.get("output_tokens_details") or {},
    )
