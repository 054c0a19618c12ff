"""An approval request as a question for the client's user."""

import dataclasses
import json
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import pydantic_core
from mcp import types
from mcp.server import ServerRequestContext
from pydantic import BaseModel, RootModel

from toolbind import ApprovalRequest

_LAZY = "(as sent, below)"


def can_ask(ctx: ServerRequestContext[Any]) -> bool:
    capability = (ctx.session.client_capabilities or types.ClientCapabilities()).elicitation
    # A capability that names no mode is from before there were modes, and means forms.
    return capability is not None and (capability.form is not None or capability.url is None)


def question(request: ApprovalRequest) -> types.ElicitRequestFormParams:
    """A form with no fields, which the user accepts or declines. Nothing is shortened, and nothing is invisible."""
    lines = [f"Allow the tool {_spelled(request.name)} to run?"]
    lines += [f"{_spelled(name)[1:-1]}: {_spelled(value)}" for name, value in request.arguments.items()]
    if any(_LAZY in line for line in lines):
        lines.append(f"As sent: {_spelled(json.loads(str(request.call.arguments)))}")
    return types.ElicitRequestFormParams(
        message="\n".join(lines), requested_schema={"type": "object", "properties": {}}
    )


def approves(answer: object) -> bool:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return False
    return not any(value is False for value in (answer.content or {}).values())  # a checkbox of the client's own


def _spelled(value: object) -> str:
    text = json.dumps(_whole(value), ensure_ascii=False)
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _whole(value: Any) -> Any:
    """JSON data with every field. A model's own serializer may leave out or change what the function will get."""
    if isinstance(value, Iterator):  # reading it would leave the function nothing
        return _LAZY
    if isinstance(value, RootModel):
        return _whole(value.root)
    if isinstance(value, BaseModel):
        value = dict(BaseModel.__iter__(value))
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key if type(key) is str else str(_whole(key)): _whole(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(map(_whole, value))
    return repr(value) if isinstance(value, bytes) else pydantic_core.to_jsonable_python(value, fallback=repr)
