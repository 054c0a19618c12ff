"""The adapter kit: everything that an adapter needs beyond `toolbind`'s own names."""

from .._concurrency import guarded, run_in_thread, run_sync
from .._data.content import describe_content
from .._data.jsonable import dump_json
from .._types.json_schemas import map_subschemas
from ._answer import aanswer, answer
from ._dialect import Assembler, Dialect, OpenCalls, Reply
from ._extras import needs_extra
from ._loop import StreamEvent, ToolLoop
from ._names import WireNames, wire_names
from ._strict import StrictRules, strict_schema, why_not_strict
from ._tools import Tools, adapt, as_toolset, pending_approvals, split_tools

__all__ = [
    "Assembler",
    "Dialect",
    "OpenCalls",
    "Reply",
    "StreamEvent",
    "StrictRules",
    "ToolLoop",
    "Tools",
    "WireNames",
    "aanswer",
    "adapt",
    "answer",
    "as_toolset",
    "describe_content",
    "dump_json",
    "guarded",
    "map_subschemas",
    "needs_extra",
    "pending_approvals",
    "run_in_thread",
    "run_sync",
    "split_tools",
    "strict_schema",
    "why_not_strict",
    "wire_names",
]
