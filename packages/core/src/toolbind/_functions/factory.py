"""The ways to create a function."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, Unpack, cast, overload

from .._data.errors import DefinitionError
from .._types.options import SchemaOptions, SerializerOptions
from .function import AIFunction
from .instances import bind_to, first_parameter_is_instance
from .options import BindingHook, FactoryOptions, FunctionOptions, Options, ResultHook
from .planner import Planner, method_planner
from .source import Source, layers
from .typed import TypedAIFunction, no_instance

P = ParamSpec("P")
R = TypeVar("R")

_PLAN_OPTIONS = FactoryOptions.__optional_keys__ - {"marshal_result"}


class _Decorator(Protocol):
    def __call__(self, method: Callable[P, R], /) -> TypedAIFunction[P, R]: ...


class AIFunctionFactory:
    """Makes `AIFunction`s that share these options. `ai_function` is the `create` of a factory with none."""

    def __init__(
        self,
        *,
        serializer_options: SerializerOptions | None = None,
        schema_options: SchemaOptions | None = None,
        configure_parameter_binding: BindingHook | None = None,
        marshal_result: ResultHook | None = None,
        exclude_result_schema: bool = False,
    ) -> None:
        options = FactoryOptions(
            serializer_options=serializer_options,
            schema_options=schema_options,
            configure_parameter_binding=configure_parameter_binding,
            marshal_result=marshal_result,
            exclude_result_schema=exclude_result_schema,
        )
        self._options = {name: value for name, value in options.items() if value}

    @overload
    def create(self, method: Callable[P, R], **options: Unpack[FunctionOptions]) -> TypedAIFunction[P, R]: ...
    @overload
    def create(self, method: Callable[..., R], **options: Unpack[Options]) -> TypedAIFunction[..., R]: ...
    @overload
    def create(self, **options: Unpack[Options]) -> _Decorator: ...
    def create(self, method: Any = None, **options: Unpack[Options]) -> Any:
        """Make a tool from a callable. It is a decorator too, with or without parentheses.

        Args:
            method: Any callable, or a method together with `target` or `create_instance`.
            target: The instance on which `method` is called.
            create_instance: Makes an instance for each invocation, from its `AIFunctionArguments`.
            name: In place of the function's own.
            description: In place of the docstring.
            additional_properties: Your own data about the tool. No model sees it.
            requires_approval: True, or a predicate on the validated arguments.
            read_only: The function changes nothing, so calls to it may run at the same time.
            timeout: In seconds.
            run_in_thread: False keeps a sync function on the event loop.
            **options: Any option of the factory, for this function alone.
        """
        if options:
            _check(options)
        if method is None:
            return functools.partial(self.create, **options)
        if isinstance(method, AIFunction) and not options and not self._options:
            return method
        return rebuild(method, cast(Options, _merged(method, self._options, options)))


ai_function = AIFunctionFactory().create


def _check(options: Options) -> None:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are: {', '.join(Options.__annotations__)}.")
    if (name := options.get("name")) is not None and not (isinstance(name, str) and name.strip()):
        raise DefinitionError(f"A tool's name must be a string that isn't blank, not {name!r}.")
    if (timeout := options.get("timeout")) is not None and not timeout > 0:
        raise DefinitionError(f"timeout is a positive number of seconds, not {timeout!r}.")
    if options.get("target") is not None and options.get("create_instance") is not None:
        raise DefinitionError("Pass target or create_instance, not both.")


def _merged(method: Any, shared: dict[str, Any], own: Options) -> dict[str, Any]:
    """A tool under a partial or a decorator keeps its settings, so that its hidden parameters and approval hold."""
    tool = next((layer for layer in layers(method) if isinstance(layer, TypedAIFunction)), None)
    if tool is None:
        return shared | own
    inherited: dict[str, Any] = {name: value for name, value in tool._options.items() if name != "target"}
    merged = shared | inherited | {name: value for name, value in own.items() if value is not None}
    return merged | {"requires_approval": own.get("requires_approval") or tool.requires_approval}


def rebuild(method: Any, options: Options) -> TypedAIFunction[..., Any]:
    function = method.__wrapped__ if isinstance(method, TypedAIFunction | staticmethod | classmethod) else method
    if not callable(function):
        raise DefinitionError(f"A tool is made from a callable, not from {type(method).__name__}.")
    planned = cast(FactoryOptions, {name: value for name, value in options.items() if name in _PLAN_OPTIONS})
    target, create_instance = options.get("target"), options.get("create_instance")

    if isinstance(function, types.MethodType) and target is None and create_instance is None:
        owner = function.__self__ if isinstance(function.__self__, type) else type(function.__self__)
        return TypedAIFunction(method, function, method_planner(function.__func__, owner, planned), options)

    if target is not None:
        bound = None if Source(function).is_bound else bind_to(function, target)
        if bound is None or _is_static(function, type(target)):
            raise DefinitionError(
                f"{_name(function)} is not an instance method of {type(target).__qualname__}, so it can't take this "
                "target. Pass the method as Class.method, with an instance of that class."
            )
        return TypedAIFunction(method, bound, method_planner(function, type(target), planned), options)

    source = Source(function)
    is_method = isinstance(method, classmethod) or (
        not isinstance(method, staticmethod) and first_parameter_is_instance(source)
    )
    if create_instance is not None:
        if is_method is False or isinstance(method, classmethod):
            raise DefinitionError(
                f"create_instance needs an instance method that has no instance yet, and {_name(function)} is not one. "
                "Pass the method as Class.method, or leave create_instance out."
            )
        is_method = True
    elif is_method and not source.is_in_class_body:
        raise DefinitionError(no_instance(function))
    source.is_method = bool(is_method)
    planner = Planner(source, planned, awaits_class=is_method is None and source.is_in_class_body)
    return TypedAIFunction(method, function, planner, options)


def _is_static(function: Any, cls: type) -> bool:
    found = next((vars(base)[function.__name__] for base in cls.__mro__ if function.__name__ in vars(base)), None)
    return any(isinstance(layer, staticmethod | classmethod) for layer in layers(found))


def _name(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)
