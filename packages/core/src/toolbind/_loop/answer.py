"""Answering one reply, for users who write their own loop."""

import os
from collections.abc import Container, Mapping

from .._arguments.parsing import parse
from .._calls import failures
from .._calls.batch import Batch
from .._data.cancellation import CancellationToken
from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.declaration import AIFunctionDeclaration
from .._data.errors import DefinitionError
from .._data.jsonable import dump_json
from .._data.run import Decision
from .._functions.call import copy_call
from .._toolset.toolset import Toolset
from .._types.json_schemas import drop_placeholder_nulls
from .._wire.names import wire_names
from .dialect import OpenCalls
from .observer import observed


def answer(
    toolset: Toolset,
    pending: OpenCalls,
    is_cut_off: bool = False,
    approvals: Mapping[str, Decision] | None = None,
    cancellation: CancellationToken | None = None,
) -> list[FunctionResultContent]:
    """A result for each call, but for those that the caller answers: `caller_handled`, and declarations."""
    return prepare_reply(toolset, pending, is_cut_off, approvals, cancellation).run()


async def aanswer(
    toolset: Toolset,
    pending: OpenCalls,
    is_cut_off: bool = False,
    approvals: Mapping[str, Decision] | None = None,
    cancellation: CancellationToken | None = None,
) -> list[FunctionResultContent]:
    """`answer`, from async code."""
    return await prepare_reply(toolset, pending, is_cut_off, approvals, cancellation).arun()


def prepare_reply(
    toolset: Toolset,
    open_calls: OpenCalls,
    is_cut_off: bool,
    approvals: Mapping[str, Decision] | None,
    cancellation: CancellationToken | None,
) -> Batch:
    """The batch that answers a reply's calls."""
    names = wire_names(toolset)
    calls = names.route(open_calls.calls)
    if is_cut_off:
        return toolset.prepare(calls, refusal=failures.CUT_OFF, reply_id=open_calls.reply_id)
    skipped = open_calls.caller_handled | open_calls.answered
    if declarations := toolset.registry.declarations():
        skipped |= {place for place, call in enumerate(calls) if call.name in declarations}
    if open_calls.leaves_unknown:
        skipped |= {place for place, call in enumerate(calls) if call.name not in toolset}
    batch = toolset.prepare(
        calls,
        approvals=approvals,
        cancellation=cancellation,
        skip=skipped,
        offered=names.by_name.values(),
        reply_id=open_calls.reply_id,
        scope=_scope_without_ids(toolset, open_calls.reply_id) if open_calls.lacks_ids else "",
    )
    return observed(batch)


def _scope_without_ids(toolset: Toolset, reply_id: str | None) -> str:
    """What keeps the keys of calls that came without ids from those of equal calls in another reply."""
    if not toolset.registry.journalled():
        return reply_id or os.urandom(16).hex()
    if not reply_id:
        raise DefinitionError(
            "These calls have no ids, so the journal can't tell them from equal ones in another reply. "
            "Pass the whole response, which has an id of its own."
        )
    return ""  # the journal sets a later reply's calls apart by `reply_id`


def for_caller(
    toolset: Toolset, calls: Mapping[int, FunctionCallContent], caller_handled: Container[int]
) -> list[FunctionCallContent]:
    """The calls that only the caller can answer, without the nulls that strict mode made the model send."""
    handed = []
    for place, call in calls.items():
        if place in caller_handled:
            handed.append(call)
        elif call.name in toolset.registry.declarations():
            handed.append(_without_placeholder_nulls(call, toolset[call.name]))
    return list(map(copy_call, handed))


def _without_placeholder_nulls(call: FunctionCallContent, tool: AIFunctionDeclaration) -> FunctionCallContent:
    is_text = isinstance(call.arguments, str)
    try:
        sent = parse(call.arguments) if isinstance(call.arguments, str) else call.arguments
        meant = drop_placeholder_nulls(sent, tool.json_schema, tool.json_schema)
    except ValueError:
        return call
    if meant == sent:
        return call
    return FunctionCallContent(call.call_id, call.name, dump_json(meant) if is_text else meant)
