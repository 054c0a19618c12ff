"""The adapter kit: everything that an adapter needs beyond `toolbind`'s own names."""

from .._arguments.faults import refusal
from .._arguments.parsing import parse as parse_json
from .._calls.approval_question import approval_question
from .._calls.batch import Batch
from .._calls.failures import CUT_OFF
from .._calls.field_values import all_fields
from .._calls.field_values import expand_fields as opened
from .._concurrency.threads import run_in_thread, run_sync
from .._concurrency.waiting import guarded, outlast_cancellation
from .._data.content import describe_content
from .._data.jsonable import dump_json, encodable
from .._data.run import OutputT
from .._loop.answer import aanswer, answer
from .._loop.conversion import with_own_names
from .._loop.dialect import Assembler, BrokenReply, Dialect, Offer, OpenCalls, Reply
from .._loop.driver import StreamEvent, ToolLoop
from .._loop.observer import loop_observer
from .._loop.streams import AsyncStream, Stream
from .._loop.tools import Tools, as_toolset, split_tools
from .._types.json_schemas import drop_placeholder_nulls, map_subschemas
from .._wire.call_arguments import argument_object, argument_text, sent_arguments
from .._wire.file_budget import FileBudget, RequestFile
from .._wire.media import media_kind, mislabelled_image, text_of, too_large, with_true_type, within_openai_limits
from .._wire.names import WireNames, wire_names
from .._wire.native_search import NativeSearch, native_search
from .._wire.openai_rules import OPENAI_STRICT
from .._wire.plain_data import FILE_FOLLOWS, answered_positions, field_of, hashed_id, output_label, plain, unique_ids
from .._wire.schema_edits import move_to_description, or_null
from .._wire.strict import StrictRules, loose_schema, strict_schema, why_not_strict
from ._adapting import adapt, checked_arguments, has_journal, pending_approvals
from ._entry_points import answer_functions, entry_point
from ._extras import needs_extra
from ._framework_calls import FrameworkCall, FrameworkReply, Pause
from ._json_values import arguments_as_json, value_as_json
from ._output_request import OutputRequest
from ._run_context import context_values
from ._script import Script, ScriptedReply
from ._translating import after_last_reply, output_instruction, references_in, split_framework_tools, split_results

__all__ = [
    "CUT_OFF",
    "FILE_FOLLOWS",
    "OPENAI_STRICT",
    "Assembler",
    "AsyncStream",
    "Batch",
    "BrokenReply",
    "Dialect",
    "FileBudget",
    "FrameworkCall",
    "FrameworkReply",
    "NativeSearch",
    "Offer",
    "OpenCalls",
    "OutputRequest",
    "OutputT",
    "Pause",
    "Reply",
    "RequestFile",
    "Script",
    "ScriptedReply",
    "Stream",
    "StreamEvent",
    "StrictRules",
    "ToolLoop",
    "Tools",
    "WireNames",
    "aanswer",
    "adapt",
    "after_last_reply",
    "all_fields",
    "answer",
    "answer_functions",
    "answered_positions",
    "approval_question",
    "argument_object",
    "argument_text",
    "arguments_as_json",
    "as_toolset",
    "checked_arguments",
    "context_values",
    "describe_content",
    "drop_placeholder_nulls",
    "dump_json",
    "encodable",
    "entry_point",
    "field_of",
    "guarded",
    "has_journal",
    "hashed_id",
    "loop_observer",
    "loose_schema",
    "map_subschemas",
    "media_kind",
    "mislabelled_image",
    "move_to_description",
    "native_search",
    "needs_extra",
    "opened",
    "or_null",
    "outlast_cancellation",
    "output_instruction",
    "output_label",
    "parse_json",
    "pending_approvals",
    "plain",
    "references_in",
    "refusal",
    "run_in_thread",
    "run_sync",
    "sent_arguments",
    "split_framework_tools",
    "split_results",
    "split_tools",
    "strict_schema",
    "text_of",
    "too_large",
    "unique_ids",
    "value_as_json",
    "why_not_strict",
    "wire_names",
    "with_own_names",
    "with_true_type",
    "within_openai_limits",
]
