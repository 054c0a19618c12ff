"""Chat Completions, for the tool loop."""

import re
from typing import Any

from toolbind import ChatMessage, DefinitionError, FunctionResultContent, kit

from . import _chat_messages, _chat_replies, _reasoning
from ._chat_stream import ChatAssembler
from ._common import MAX_IMAGES, Json, function_definitions, function_names
from ._dialect import OpenAIDialect, is_bad_request
from ._system_prompt import with_instruction
from ._transcript import carries_tool_output

_MAX_TOOLS = 128  # on OpenAI's own service. Other servers take more, so they are sent.
_MISTRAL_MODEL = re.compile("(mis|mix|codes|devs|magis|minis|pix|vox)tral", re.IGNORECASE)
_MISTRAL_REFUSAL = re.compile(r"role \W*user\W* after role \W*tool|length (of )?9")


def definitions(offer: kit.Offer, strict: bool | None) -> list[Json]:
    """The offer's tools in the format of Chat Completions."""
    functions = [{"type": "function", "function": each} for each in function_definitions(offer.toolset, strict)]
    return [*functions, *kit.plain(offer.hosted)]


class ChatDialect(OpenAIDialect):
    """Translates between the loop and Chat Completions, on OpenAI or a compatible server."""

    def __init__(self, client: Any) -> None:
        super().__init__(client, "text")
        self._offered: set[str] = set()
        self._hosted_names: set[str] = set()
        self._has_alternatives = self._is_mistral = self._was_refused_by_mistral = False
        self._last_sent: list[Json] = []
        self._reasoning_repairs: list[str] = []

    def write(self, message: ChatMessage) -> list[Json]:
        return _chat_messages.write(_reasoning.for_server(message, self.server))

    def sendable(self, message: Json) -> Json:
        return _chat_messages.sendable(message)

    def with_offer(self, params: Json, offer: kit.Offer) -> Json:
        offered = definitions(offer, self.strictness(offer))
        output = self.output_format(offer)
        if self.strictness(offer) is False:  # some servers refuse the key itself
            for definition in offered[: len(offer.toolset)]:
                del definition["function"]["strict"]
            if output:
                del output["strict"]
        if output:
            if params.get("response_format"):
                raise DefinitionError("Pass output or response_format, not both.")
            self.output.prepare(offer, params, {"response_format": {"type": "json_schema", "json_schema": output}})
        self._offered = function_names(offered)
        self._hosted_names = function_names(offer.hosted)
        self._has_alternatives = (params.get("n") or 1) > 1
        self._is_mistral = self._was_refused_by_mistral or bool(_MISTRAL_MODEL.search(str(params.get("model"))))
        return self.with_tools(params, offer, offered, output)

    def send(self, messages: list[Json], params: Json, stream: bool) -> Any:
        params = params | self.output.params(self.has_answered)
        if self.output.instruction:
            messages = with_instruction(messages, self.output.instruction, "text")
        if stream:
            params["stream"] = True
            options = params.get("stream_options", {})
            if isinstance(options, dict):  # and not `omit`
                params["stream_options"] = {"include_usage": True} | options
        for repair in self._reasoning_repairs:
            messages = [_reasoning.repaired(message, repair) for message in messages]
        messages = self.files.fit(messages, _chat_messages.files_in(messages), MAX_IMAGES)
        if self._is_mistral:
            messages = _chat_messages.for_mistral(messages)
        self._last_sent = _chat_messages.in_call_order(messages)
        return self.client.chat.completions.create(messages=self._last_sent, **params)

    def read(self, reply: Any, history: list[Json]) -> kit.Reply:
        read = _chat_replies.read(reply, len(history), self._hosted_names, self._has_alternatives)
        self.has_answered = not (read.rejection or read.messages[0].get("tool_calls"))
        return read

    def assembler(self) -> ChatAssembler:
        return ChatAssembler(self._offered)

    def open_calls(self, messages: list[Json]) -> kit.OpenCalls:
        start = kit.after_last_reply(messages)
        if not start:
            return kit.OpenCalls([])
        open_calls = _chat_messages.open_calls_of(messages[start - 1], self._hosted_names)
        rest = messages[start:]
        open_calls.answered = kit.answered_positions(open_calls.calls, [each.get("tool_call_id") for each in rest])
        open_calls.user_spoke_since = not all(map(_is_result, rest))
        return open_calls

    def add_results(self, messages: list[Json], results: list[FunctionResultContent]) -> None:
        start = kit.after_last_reply(messages)
        tail = messages[start:] + _chat_messages.result_messages(results)
        files = [part for message in tail if carries_tool_output(message) for part in message["content"]]
        messages[start:] = [message for message in tail if message["role"] == "tool"]
        if files:
            messages.append({"role": "user", "content": files})
        messages += [message for message in tail if not _is_result(message)]

    def adapt_to(self, error: Exception) -> bool:
        if not self._is_mistral and is_bad_request(error) and _MISTRAL_REFUSAL.search(str(error)):
            self._was_refused_by_mistral = True  # a deployment may have any name
            return True
        repair = _reasoning.repair_for(error) if is_bad_request(error) else None
        if repair and repair not in self._reasoning_repairs:
            changes = (_reasoning.repaired(message, repair) != message for message in self._last_sent)
            if any(changes):
                self._reasoning_repairs.append(repair)
                return True
        return super().adapt_to(error)

    def reply_in(self, error: Exception) -> Json | None:
        return _chat_replies.rejected_reply(error)

    def advice(self, error: Exception) -> str:
        if len(self._offered) <= _MAX_TOOLS or not is_bad_request(error):
            return ""
        return f"OpenAI takes {_MAX_TOOLS} tools on Chat, and these are {len(self._offered)}. Pass tools.searchable()."


def _is_result(message: Json) -> bool:
    return message.get("role") == "tool" or carries_tool_output(message)
