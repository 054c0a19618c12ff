"""Other frameworks' ways to mark a parameter as trusted. Only they fill it in, so here the model would set it."""

from typing import Any, Literal, get_args, get_origin

from .._data.errors import DefinitionError
from .._types.hints import unalias

_VALUE = "Annotate it as FromContext[...] or FromServices[...] instead, and give the value to the toolset."
_OBJECT = "Annotate what the tool needs from it as FromContext[...], or wrap its type in FromServices[...]."
_LANGCHAIN = (
    "Use FromContext[...] for your own values, and FromServices[ToolRuntime] or FromServices[RunnableConfig] for "
    "LangChain's."
)

_MARKERS = {
    ("fastapi", "Depends"): ("FastAPI", _VALUE),
    ("fastapi", "Header"): ("FastAPI", _VALUE),
    ("fastapi", "Cookie"): ("FastAPI", _VALUE),
    ("fastapi", "SecurityScopes"): ("FastAPI", _VALUE),
    ("uncalled_for", "Dependency"): ("FastMCP", _VALUE),
    ("docket", "Dependency"): ("FastMCP", _VALUE),
    ("fastmcp", "Context"): ("FastMCP", _OBJECT),
    ("mcp", "Resolve"): ("the MCP SDK", _VALUE),
    ("mcp", "Context"): ("the MCP SDK", _OBJECT),
    ("mcp", "ServerRequestContext"): ("the MCP SDK", _OBJECT),
    ("pydantic_ai", "RunContext"): ("pydantic-ai", _OBJECT),
    ("agents", "RunContextWrapper"): ("the Agents SDK", _OBJECT),
    ("langchain_core", "InjectedToolArg"): ("LangChain", _LANGCHAIN),
    ("langchain_core", "_DirectlyInjectedToolArg"): ("LangChain", _LANGCHAIN),
    ("langchain_core", "RunnableConfig"): ("LangChain", _LANGCHAIN),
}
_V1_FIELD = ("pydantic.v1.fields", "FieldInfo")


def foreign_marker(item: Any) -> str | None:
    """If `item` is such a marker or its class, a sentence that says so and gives the fix."""
    cls = item if isinstance(item, type) else type(item)
    if cls.__module__ in ("builtins", "inspect"):  # most types, and the mark of a parameter without a default
        return None
    for base in cls.__mro__:
        if (base.__module__, base.__name__) == _V1_FIELD:
            return "uses pydantic.v1.Field, which pydantic 2 doesn't read. Use pydantic.Field instead."
        if found := _MARKERS.get((str(base.__module__).partition(".")[0], base.__name__)):
            return f"uses {cls.__name__.lstrip('_')}, which only {found[0]} fills in. {found[1]}"
    return None


def refuse_foreign_markers(label: str, hint: Any, default: Any) -> None:
    """Raise `DefinitionError` if there is a marker anywhere in `hint`, or as the `default`."""
    if type(default).__module__ == "typer.models":  # the function would get this object, which is true even for False
        raise DefinitionError(
            f"{label} has a default that only Typer fills in. Move it into Annotated[...], and give a plain default."
        )
    waiting, seen = [hint, default], set()
    for item in waiting:
        if id(item) in seen:  # an alias may be recursive
            continue
        seen.add(id(item))
        is_class = type(item) is type
        origin = None if is_class else get_origin(item)
        if problem := foreign_marker(origin or item):
            raise DefinitionError(f"{label} {problem}")
        if not is_class and origin is not Literal and len(seen) < 1000:
            waiting += [*get_args(item), unalias(item)]
