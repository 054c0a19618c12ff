"""One parameter: what its annotation, default and `Field` say, and where its value comes from."""

import enum
import inspect
import keyword
from collections.abc import Iterator, Mapping
from types import GenericAlias
from typing import Annotated, Any, Unpack, get_args, get_origin

import typing_extensions
from pydantic import AfterValidator, AliasChoices, Field
from pydantic.fields import FieldInfo

from .._data.cancellation import CancellationToken
from .._data.errors import BindingError, DefinitionError
from .._types.hints import ALIASES, ITERATORS, is_union, replace_iterables, union_of, unwrap_hint
from .._types.typed_dicts import typed_dict_fields
from .binding import FROM_CONTEXT, FROM_SERVICES, AIFunctionArguments
from .call import ToolCall
from .framework_markers import foreign_marker
from .services import ServiceProvider

EMPTY: Any = inspect.Parameter.empty
_UNPACK = (Unpack, typing_extensions.Unpack)
_TYPE_SETTINGS = ("discriminator", "examples", "json_schema_extra", "title")


class Origin(enum.IntEnum):
    """Where a parameter's value comes from."""

    MODEL = enum.auto()
    CONTEXT = enum.auto()
    SERVICE = enum.auto()
    PROVIDER = enum.auto()
    ARGUMENTS = enum.auto()
    TOKEN = enum.auto()
    CALL = enum.auto()


_BY_MARKER = [(FROM_CONTEXT, Origin.CONTEXT), (FROM_SERVICES, Origin.SERVICE)]
_BY_TYPE = [
    (ServiceProvider, Origin.PROVIDER),
    (AIFunctionArguments, Origin.ARGUMENTS),
    (CancellationToken, Origin.TOKEN),
    (ToolCall, Origin.CALL),
]


class Parameter:
    """A parameter of a function, or one key of its `**kwargs: Unpack[...]`."""

    def __init__(self, declared: inspect.Parameter, function_name: str, name: str = "", optional: bool = False) -> None:
        self.declared = declared
        self.name = name or declared.name
        self.label = f"Parameter {self.name!r} of {function_name}"
        self.description: str | None = None
        self.aliases: list[str] = []
        self.default = declared.default
        self.field: FieldInfo | None = None
        """The `Field` that holds the default. Python applies any other default by itself."""

        hint = Any if declared.annotation is EMPTY else declared.annotation
        self.bare_hint, metadata = unwrap_hint(hint)
        self.origin = origin_of(self.bare_hint, metadata)
        if foreign_marker(self.default):  # it means nothing to the function, so it is never passed
            self.default = EMPTY
        elif isinstance(self.default, FieldInfo):
            hint, self.default = Annotated[hint, self.default], EMPTY
        elif isinstance(hint, ALIASES):  # pydantic takes the rest of what an alias says
            self.description = next((item for item in metadata if isinstance(item, str)), None)
        hint = replace_iterables(self._take_metadata(hint), _eager)
        if declared.kind is declared.VAR_POSITIONAL:
            hint, optional = _all_positional(hint)
        self.hint = hint
        self.has_default = self.default is not EMPTY or self.field is not None
        self.required = not (optional or self.has_default)

    def _take_metadata(self, hint: Any) -> Any:
        """Take out what describes the parameter. What is left describes the type, and is the same for many."""
        if type(hint) is type:
            return hint
        if is_union(hint) and len(args := get_args(hint)) == 2 and type(None) in args:
            bare = [self._take_metadata(arm) for arm in args]
            if bare == list(args):
                return hint
            return union_of(bare)
        if get_origin(hint) is not Annotated:
            return hint
        hint, *metadata = get_args(hint)
        hint, kept = self._take_metadata(hint), []
        for item in metadata:
            if isinstance(item, FieldInfo):
                kept += self._take_field(item)
            elif (text := _text_of(item)) is not None:
                self.description = text
            else:
                kept.append(item)
        if kept:
            return Annotated[hint, *kept]
        return hint

    def _take_field(self, field: FieldInfo) -> list[Any]:
        """Take the description, aliases and default of `field`, and give back what it says of the type."""
        self.description = field.description or self.description
        if alias := field.validation_alias or field.alias:
            aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
            self.aliases = [each for each in aliases if isinstance(each, str)]
            if len(self.aliases) < len(aliases):
                raise DefinitionError(f"{self.label} has an AliasPath, which a schema can't show. Use a plain alias.")
        if not field.is_required() and self.default is EMPTY:
            self.field = field
        settings = {name: value for name in _TYPE_SETTINGS if (value := getattr(field, name)) is not None}
        if settings:
            return [*field.metadata, Field(**settings)]
        return list(field.metadata)

    def make_default(self, values: dict[str, Any]) -> Any:
        """The default, from its factory if it has one. A factory may read the `values` of other parameters."""
        if self.field is None:
            return self.default
        return self.field.get_default(call_default_factory=True, validated_data=values)

    def without_sentinel(self) -> Any:
        """The type without the class of its default, as in `int | Unset = UNSET`. None if there is no such arm."""
        if not is_union(self.hint) or self.default is None:
            return None
        arms = get_args(self.hint)
        rest = [arm for arm in arms if arm is not type(self.default) and arm is not self.default]
        if len(rest) == len(arms):
            return None
        return union_of(rest)

    def from_context(self, context: Mapping[str, Any]) -> Any:
        """The value of this name in `context`, or else the default."""
        if self.name in context:
            return context[self.name]
        return self._fallback(f"context={{{self.name!r}: ...}}")

    def from_services(self, services: ServiceProvider | None) -> Any:
        """The service, which may be a `PerCall` that is yet to be opened, or else the provider itself."""
        if self.origin is Origin.PROVIDER:
            if services is None:
                return self._fallback("services=...")
            return services
        if services is not None and (service := services.get_service(self.bare_hint)) is not None:
            return service
        return self._fallback(f"services={{{getattr(self.bare_hint, '__name__', self.bare_hint)}: ...}}")

    def _fallback(self, fix: str) -> Any:
        if not self.has_default:
            raise BindingError(f"{self.label} has no value. Pass {fix} to the toolset or the call.")
        return self.make_default({})


def origin_of(bare_hint: Any, metadata: list[Any]) -> Origin:
    """Where the value of a parameter with this annotation comes from."""
    for marker, origin in _BY_MARKER:
        for item in metadata:
            if item is marker:
                return origin
    for cls, origin in _BY_TYPE:
        if bare_hint is cls:
            return origin
    return Origin.MODEL


def description_in(hint: Any) -> str | None:
    """The text that describes `hint` as a whole: a string, a `Doc` or a `Field`'s description. The last wins."""
    return next(filter(None, map(_text_of, reversed(unwrap_hint(hint)[1]))), None)


def _text_of(metadata: Any) -> str | None:
    if isinstance(metadata, FieldInfo):
        return metadata.description
    text = getattr(metadata, "documentation", metadata)
    if isinstance(text, str):
        return text
    return None


def _all_positional(hint: Any) -> tuple[Any, bool]:
    """The type of `*args` as a whole, and whether it may be left out."""
    if get_origin(hint) in _UNPACK:
        hint = get_args(hint)[0]
    elif not getattr(hint, "__unpacked__", False):
        return list[hint], True
    if get_origin(hint) is not tuple:  # a `TypeVarTuple`
        return list[Any], True
    return GenericAlias(tuple, get_args(hint)), get_args(hint)[1:] == (...,)


def _eager(origin: Any, item: Any) -> Any:
    """The list type that replaces an abstract iterable, so that it is validated in full before the function runs."""
    if origin in ITERATORS:
        return Annotated[list[item], AfterValidator(iter)]
    return list[item]


def expand(declared: inspect.Parameter, function_name: str, taken: set[str]) -> Iterator[Parameter]:
    """The parameter itself or, for `**kwargs: Unpack[SomeTypedDict]`, one for each key that isn't `taken`."""
    if declared.kind is not declared.VAR_KEYWORD or get_origin(declared.annotation) not in _UNPACK:
        yield Parameter(declared, function_name)
        return
    (keys,) = get_args(declared.annotation)
    for name, (hint, required) in typed_dict_fields(get_origin(keys) or keys).items():
        if name in taken:
            continue
        is_legal = name.isidentifier() and not keyword.iskeyword(name)
        key = inspect.Parameter(name if is_legal else declared.name, declared.KEYWORD_ONLY, annotation=hint)
        yield Parameter(key, function_name, name, optional=not required)
