"""Everything that can be worked out about a function before it is called."""

import contextlib
import copy
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Never, NoReturn, Self

from pydantic_core import PydanticOmit

from .._arguments.faults import refusal
from .._data.cancellation import CancellationToken
from .._data.errors import DefinitionError
from .._results.containers import with_plain_containers
from .._results.marshalling import Marshaller
from .._types.hints import awaited, substituted, unwrap_hint
from .._types.json_schemas import Schema, transform
from .._types.type_schema import describe
from .binding import FROM_CONTEXT, AIFunctionArguments, ParameterBinding
from .docstrings import read_docstring
from .invocation import ParameterInfo, factory_may_vary
from .opaque_decorators import refuse_opaque_decorator, takes_any_keyword
from .options import DEFAULT_SERIALIZER_OPTIONS, Options
from .parameters import EMPTY, Origin, Parameter, description_in, expand
from .schemas import ModelParameter, check_handler, parameters_schema, validation_graph
from .source import Source

if TYPE_CHECKING:
    from .._arguments.validation import ArgumentValidator
    from .._schemas.checker import SchemaChecker

Values = dict[str, Any]
DeferredBind = Callable[[AIFunctionArguments], Values]


class UnresolvedAnnotation(DefinitionError):
    """An annotation names something that isn't defined, or not yet."""


class Plan:
    """How to describe, bind and call one function. It holds no instance, so instances share their methods' plans."""

    def __init__(self, source: Source, options: Options, bindings: dict[str, ParameterBinding]) -> None:
        self.source = source
        self._options = options
        self._serializer = options.get("serializer_options") or DEFAULT_SERIALIZER_OPTIONS
        self._visible: list[ModelParameter] = []
        self._rest: ModelParameter | None = None
        self._is_open = False  # the function takes the arguments whole, so any name may mean something to it
        self._hooked: list[tuple[Parameter, ParameterBinding]] = []
        self._trusted: dict[Origin, list[Parameter]] = defaultdict(list)
        self._given_schema = options.get("json_schema")

        signature, self._hidden = source.signature()
        self._returns = signature.return_annotation
        self._parameters = self._read_parameters(signature)
        if self._given_schema is None and any(map(takes_any_keyword, self._parameters)):
            refuse_opaque_decorator(source)
        hook = options.get("configure_parameter_binding")
        for parameter in self._parameters:
            if hook and parameter.name not in bindings:
                bindings[parameter.name] = hook(parameter.declared) or _DEFAULT_BINDING
            try:
                self._assign_origin(parameter, bindings.get(parameter.name, _DEFAULT_BINDING))
            except NameError as error:
                raise self._unresolved_error(parameter.name, error) from error
        keys = [key for each in self._visible for key in each.keys]
        if len(set(keys)) < len(keys):
            raise DefinitionError(f"Two parameters of {source.name} share a name through an alias. Change the alias.")
        self._hidden -= set(keys)
        self._from_context = self._trusted[Origin.CONTEXT]
        self.context_names = [each.name for each in self._from_context]
        self.service_parameters = self._trusted[Origin.SERVICE] + self._trusted[Origin.PROVIDER]
        self.token_names = [each.name for each in self._trusted[Origin.TOKEN]]
        self.call_names = [each.name for each in self._trusted[Origin.CALL]]
        self.arguments_names = [each.name for each in self._trusted[Origin.ARGUMENTS]]
        self.needs_arguments = bool(self._hooked or self._is_open)
        """It needs the `AIFunctionArguments`."""
        self._field_defaults = [each for each in self._parameters if each.field]
        self._positional = _positional(self._parameters, source.takes_keywords)
        self.by_keyword = not (self._positional or self.token_names or self._is_open)
        """The values are the function's keyword arguments as they stand."""
        self._is_return_resolved = False
        self._resolve_return()
        if self._given_schema is not None:
            self._hidden = check_handler(source.name, self._given_schema, self._trusted[Origin.MODEL], self._hidden)
            self.validator.check_schema()  # type: ignore[union-attr]

    def _resolve_return(self) -> None:
        with contextlib.suppress(Exception):
            self._returns, self._is_return_resolved = self.source.resolve(self._returns), True
            self.source.frames = []  # they hold every local of the code that defined the function

    def _read_parameters(self, signature: inspect.Signature) -> list[Parameter]:
        parameters: list[Parameter] = []
        for declared in signature.parameters.values():
            try:
                hint = self._resolve(declared)
                if hint is not declared.annotation:
                    declared = declared.replace(annotation=hint)
                parameters += expand(declared, self.source.name, self._hidden)
            except NameError as error:
                raise self._unresolved_error(declared.name, error) from error
            except DefinitionError:
                raise
            except Exception as error:
                raise DefinitionError(
                    f"The annotation of parameter {declared.name!r} of {self.source.name} is not a type: {error}."
                ) from error
        return parameters

    def _resolve(self, declared: inspect.Parameter) -> Any:
        try:
            return self.source.resolve(declared.annotation)
        except NameError:
            hint = self.source.resolve(self.source.annotation_text(declared), best_effort=True)
            if any(item is FROM_CONTEXT for item in unwrap_hint(hint)[1]):  # found by name, so its type isn't needed
                return hint
            raise

    def _unresolved_error(self, name: str, error: NameError) -> UnresolvedAnnotation:
        cause = str(error).partition("\n")[0]
        return UnresolvedAnnotation(
            f"The annotation of parameter {name!r} of {self.source.name} can't be resolved: {cause}. "
            "Define or import that name at run time, at module level and outside `if TYPE_CHECKING:`."
        )

    def _assign_origin(self, parameter: Parameter, binding: ParameterBinding) -> None:
        """Decide where the value of `parameter` comes from, and whether the model sees it."""
        is_rest = parameter.declared.kind is inspect.Parameter.VAR_KEYWORD
        if not is_rest:
            self._hidden |= {parameter.name, *parameter.aliases}
        if parameter.origin is Origin.TOKEN:
            self._trusted[Origin.TOKEN].append(parameter)
            return
        self._is_open |= parameter.origin is Origin.ARGUMENTS
        if binding.bind:
            self._hooked.append((parameter, binding))
        elif not binding.exclude_from_schema or parameter.origin is not Origin.MODEL:
            self._trusted[parameter.origin].append(parameter)
        if parameter.origin is not Origin.MODEL or self._given_schema is not None:
            return
        visible = None
        if not binding.exclude_from_schema:
            with contextlib.suppress(PydanticOmit):
                visible = ModelParameter(parameter, self._serializer, bool(binding.bind))
        if is_rest:
            self._rest = visible
        elif visible:
            self._visible.append(visible)
        elif parameter.required and not binding.bind:
            raise DefinitionError(f"{parameter.label} is left out of the schema. Give it a default, or a `bind`.")

    @functools.cached_property
    def _docs(self) -> tuple[str, dict[str, str]]:
        return read_docstring(self.source.docstring())

    @functools.cached_property
    def _descriptions(self) -> dict[str, str]:
        """What the docstring and any overridden methods say of each parameter and of "return". The nearest wins."""
        inherited: dict[str, str] = {}
        for base in reversed(self.source.overridden()):
            if base.function.__doc__:
                inherited |= read_docstring(base.function.__doc__)[1]
            for name, hint in base.annotations().items():
                if text := description_in(awaited(hint)):
                    inherited[name] = text
        if self.source.function.__doc__:
            return inherited | self._docs[1]
        return self._docs[1] | inherited

    @property
    def description(self) -> str:
        return self._docs[0]

    @functools.cached_property
    def json_schema(self) -> Schema:
        if self._given_schema is not None:
            return self._transformed(self._given_schema)
        return self._transformed(
            parameters_schema(self._visible, self._rest, self._is_open, self._descriptions, self._serializer)
        )

    @functools.cached_property
    def return_json_schema(self) -> Schema | None:
        if self._options.get("exclude_result_schema") or self._returns is EMPTY or self.declared_type is None:
            return None
        if not self._is_return_resolved or self.marshaller.declares_content:
            return None
        try:
            schema = describe(with_plain_containers(self.declared_type)).json_schema("serialization", self._serializer)
        except Exception:  # a type that pydantic can't describe
            return None
        if text := description_in(self.declared_type) or self._descriptions.get("return"):
            schema["description"] = text
        return self._transformed(schema)

    def _transformed(self, schema: Schema) -> Schema:
        options = self._options.get("schema_options")
        if options and options.transform_node:
            return transform(copy.deepcopy(schema), options.transform_node)
        return schema

    @functools.cached_property
    def declared_type(self) -> Any:
        """The return type without `Awaitable`: None for `-> None`, and `Any` where there is no annotation."""
        if not self._is_return_resolved:  # this is its first use, and its last chance
            self._resolve_return()
        hint = Any if self._returns is EMPTY else awaited(self.source.resolve(self._returns, best_effort=True))
        self.source.frames = []
        if hint in (type(None), NoReturn, Never):
            return None
        return hint

    @functools.cached_property
    def marshaller(self) -> Marshaller:
        return Marshaller(self.declared_type, self._serializer)

    def marshaller_for(self, function: Any) -> Marshaller:
        """The marshaller for `function`, which is the planned one with its instance, if it has one."""
        if not self._mentions_self:
            return self.marshaller
        return Marshaller(substituted(self.declared_type, {Self: self.source.self_type(function)}), self._serializer)

    @functools.cached_property
    def _mentions_self(self) -> bool:
        return substituted(self.declared_type, {Self: object}) is not self.declared_type

    @functools.cached_property
    def validator(self) -> "ArgumentValidator | SchemaChecker":
        # They are a quarter of our import time, and only calls need them.
        if self._given_schema is not None:
            from .._schemas.checker import SchemaChecker

            return SchemaChecker(self._given_schema, self._serializer, self._hidden)
        from .._arguments.validation import ArgumentValidator

        graph = validation_graph(self._visible, self._rest, self._is_open, self._hidden)
        return ArgumentValidator(graph, self._serializer)

    @functools.cached_property
    def parameter_info(self) -> ParameterInfo:
        keys = {each.parameter.name: each.keys for each in self._visible}
        made = {
            each.name for each in self._field_defaults if each.field and factory_may_vary(each.field.default_factory)
        }
        has_factories = bool(made or self._hooked) or any(each.has_factories for each in self._visible)
        return ParameterInfo(keys, keys.keys() - made, has_factories or bool(self._rest and self._rest.has_factories))

    def bind(
        self, given: str | Mapping[str, Any], context: Mapping[str, Any], arguments: AIFunctionArguments | None
    ) -> Values:
        """The values that come from the model, the context and defaults. `arguments` is there if `needs_arguments`."""
        if arguments is not None and self._is_open and not self._rest:
            given = self._without_hidden(arguments)
        if not self._from_context:
            return self.validator.validate(given)
        trusted = {each.name: each.from_context(context) for each in self._from_context}
        return self.validator.validate(given) | trusted

    def complete(self, values: Values, arguments: AIFunctionArguments | None, can_defer: bool) -> list[DeferredBind]:
        """Add the values of `bind` hooks and of `Field` defaults.

        With `can_defer`, the hooks of hidden parameters that ask for a service are left for the caller to run later.
        """
        deferred = []
        for parameter, binding in self._hooked:
            assert arguments is not None
            hook = functools.partial(self._bind_by_hook, parameter, binding)
            is_hidden = binding.exclude_from_schema or parameter.origin is not Origin.MODEL
            try:
                values |= hook(_without_services(arguments) if can_defer and is_hidden else arguments)
            except _ServiceRequested:
                deferred.append(hook)
        for parameter in self._field_defaults:
            if parameter.name not in values and parameter.origin is Origin.MODEL:
                values[parameter.name] = parameter.make_default(values)
        return deferred  # type: ignore[return-value]

    @functools.cached_property
    def is_complete(self) -> bool:
        """Whether `complete` has nothing to do."""
        return not (self._hooked or self._field_defaults)

    def _without_hidden(self, arguments: AIFunctionArguments) -> Values:
        return {key: value for key, value in arguments.items() if key not in self._hidden}

    def _bind_by_hook(self, parameter: Parameter, binding: ParameterBinding, arguments: AIFunctionArguments) -> Values:
        assert binding.bind
        try:
            value = binding.bind(parameter.declared, arguments)
        except KeyError as error:
            if any(error.args == (each.keys[0],) and each.keys[0] not in arguments for each in self._visible):
                raise refusal([(error.args, "required, but missing")]) from None
            raise
        if parameter.declared.kind is inspect.Parameter.VAR_KEYWORD:
            return dict(value)
        return {parameter.name: value}

    def visible_values(self, values: Values) -> Values:
        """What an approver sees: all that the model chose or could have chosen."""
        visible = {each.parameter.name: each.parameter for each in self._visible}
        defaults = {name: each.default for name, each in visible.items() if each.default is not EMPTY}
        chosen = defaults | {
            name: value for name, value in values.items() if name in visible or name not in self._hidden
        }
        return {name: _previewed(chosen[name]) for name in (*visible, *chosen) if name in chosen}

    def call(self, function: Any, values: Values, token: CancellationToken | None) -> Any:
        if self.by_keyword:
            return function(**values)
        if self._is_open and not self._rest and self._given_schema is None:
            values = {each.name: values[each.name] for each in self._parameters if each.name in values}
        if self.token_names and token is None:
            token = CancellationToken()
        keywords: Values = {**values, **dict.fromkeys(self.token_names, token)}
        positional: list[Any] = []
        for parameter in self._positional:
            if parameter.declared.kind is inspect.Parameter.VAR_POSITIONAL:
                positional += keywords.pop(parameter.name, ())
            else:
                positional.append(keywords.pop(parameter.name, parameter.default))
        return function(*positional, **keywords)


_DEFAULT_BINDING = ParameterBinding()


class _ServiceRequested(BaseException):
    """A hook asked for a service while the call was only being validated. No `except Exception` may stop this."""


class _NoServicesYet:
    """The provider that a hook sees while a call is only being validated."""

    def get_service(self, service_type: Any, /) -> Any:
        raise _ServiceRequested


def _without_services(arguments: AIFunctionArguments) -> AIFunctionArguments:
    if arguments.services is None:
        return arguments
    copy = AIFunctionArguments(arguments, services=_NoServicesYet())
    copy.context = arguments.context
    return copy


def _previewed(value: Any) -> Any:
    """The items of a lazy argument, so that looking at them doesn't use it up."""
    if type(value) is type(iter([])):
        return list(copy.copy(value))
    return value


def _positional(parameters: list[Parameter], takes_keywords: bool) -> list[Parameter]:
    """The parameters that must be passed by position."""
    kinds = {parameter.declared.kind for parameter in parameters}
    all_of_them = inspect.Parameter.VAR_POSITIONAL in kinds or not takes_keywords
    last = inspect.Parameter.VAR_POSITIONAL if all_of_them else inspect.Parameter.POSITIONAL_ONLY
    return [parameter for parameter in parameters if parameter.declared.kind <= last]
