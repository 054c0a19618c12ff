"""Validating and running a function that was made from a callable."""

import contextvars
import functools
import inspect
import types
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._concurrency.coroutines import maybe_await
from .._concurrency.threads import run_sync
from .._concurrency.waiting import guarded
from .._data.cancellation import CancellationToken
from .._data.errors import DefinitionError
from .._results.marshalling import Marshalled, Marshaller
from .._results.values import is_collection
from .binding import AIFunctionArguments
from .instances import bind_to_created
from .invocation import Invocation, ParameterInfo, Runner
from .options import DEFAULT_SERIALIZER_OPTIONS, Options
from .plan import DeferredBind, Plan, Values
from .planner import Planner
from .services import MappedServices, PerCall, ServiceProvider, ServiceScope, may_hold_per_call


@dataclass
class WrapperHandover:
    """The state that a wrapper passes to the function that it wraps, since `invoke` has no parameter for it."""

    runner: Runner
    outer: Invocation
    validated: "TypedInvocation | None"
    """If the wrapper passes its arguments on unchanged, the very values that were approved are run."""
    fingerprint: object


current_handover: contextvars.ContextVar[WrapperHandover | None] = contextvars.ContextVar("handover", default=None)


def outer_invocation(tool: Any) -> Invocation | None:
    """The invocation of the wrapper that is calling `tool`, if one is."""
    handover = current_handover.get()
    if handover is None or handover.runner is not tool.tool_runner.innermost:
        return None
    return handover.outer


def fingerprint(arguments: AIFunctionArguments) -> object:
    """A value that changes when a wrapper changes the arguments or their context."""
    return repr(arguments), {name: id(value) for name, value in arguments.context.items()}


class TypedRunner(Runner):
    """The runner of a `TypedAIFunction`. `function` is its callable, with an instance where it has one."""

    def __init__(self, function: Callable[..., Any], planner: Planner, options: Options) -> None:
        self.function, self._planner = function, planner
        self.options = options.get("serializer_options") or DEFAULT_SERIALIZER_OPTIONS
        self.create_instance = options.get("create_instance")
        self.marshal_result = options.get("marshal_result")
        self.timeout = options.get("timeout")
        self.is_async = planner.source.is_async
        self.on_thread = options.get("run_in_thread", True) and not self.is_async

    @functools.cached_property
    def plan(self) -> Plan:
        is_unbound = self._planner.source.is_method and not isinstance(self.function, types.MethodType)
        if is_unbound and self.create_instance is None:
            raise DefinitionError(no_instance(self.function))
        return self._planner.plan

    @functools.cached_property
    def marshaller(self) -> Marshaller:
        return self.plan.marshaller_for(self.function)

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether the validated values are all that the function needs."""
        plan = self.plan
        return not (plan.service_parameters or plan.call_names or plan.needs_arguments or self.create_instance)

    def check(self) -> None:
        self.plan  # noqa: B018

    def parse(self, text: str) -> dict[str, Any]:
        return self.plan.validator.parse(text)

    @property
    def parameter_info(self) -> ParameterInfo:
        return self.plan.parameter_info

    def validate(
        self, given: str | Mapping[str, Any], context: Mapping[str, Any], services: ServiceProvider | None
    ) -> "TypedInvocation":
        arguments = None
        if self.plan.needs_arguments or self.create_instance is not None:
            sent = self.parse(given) if isinstance(given, str) else given
            arguments = AIFunctionArguments(sent, services=services, context=context)
        return TypedInvocation(self, given, context, services, arguments, can_defer=True)

    def from_invoke(self, tool: Any, given: Mapping[str, Any] | None) -> Invocation:
        """The invocation for `tool.invoke(given)`, whose caller may be a wrapper."""
        if isinstance(given, str):
            return self.validate(given, {}, None).set_up_standalone(tool, None)
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"Arguments are a mapping or JSON text in a str, not {type(given).__name__}.")
        arguments = given if isinstance(given, AIFunctionArguments) else AIFunctionArguments(given)
        services = arguments.services
        if isinstance(services, ServiceScope):
            services = services.unopened()
        handover = current_handover.get()
        if handover is None or handover.runner is not self:
            invocation = TypedInvocation(self, arguments, arguments.context, services, arguments, can_defer=False)
            return invocation.set_up_standalone(tool, arguments.context)
        validated, handover.validated = handover.validated, None  # only once, as a function may change what it is given
        if validated and handover.fingerprint == (fingerprint(arguments), id(arguments.services)):
            invocation = validated.with_services(services)
        else:
            invocation = TypedInvocation(self, arguments, arguments.context, services, arguments, can_defer=False)
        return invocation.set_up_within(handover.outer)


class TypedInvocation(Invocation):
    """A callable with the values for its parameters."""

    _found: Mapping[str, Any] = {}
    _deferred: list[DeferredBind] | tuple[()] = ()

    def __init__(
        self,
        runner: TypedRunner,
        given: str | Mapping[str, Any],
        context: Mapping[str, Any],
        services: ServiceProvider | None,
        arguments: AIFunctionArguments | None,
        can_defer: bool,
    ) -> None:
        """`can_defer` lets a `bind` hook that asks for a service wait until the call runs."""
        self._runner = runner
        self._services = services
        self._arguments = arguments
        self._plan = plan = runner.plan
        self.timeout = runner.timeout
        self.is_async = runner.is_async
        self.on_thread = runner.on_thread
        self.takes_call = not runner.is_plain
        if plan.token_names:
            self.takes_token = True
        if plan.service_parameters:
            self.lacks_services = True
            if services is None or type(services) is MappedServices:
                self.find_services()  # that makes nothing here, so a missing one is reported before anyone is asked
        self._values = plan.bind(given, context, arguments)
        if not plan.is_complete:
            self._deferred = plan.complete(self._values, arguments, can_defer or may_hold_per_call(services))

    def visible_values(self) -> Values:
        return self._plan.visible_values(self._values)

    def find_services(self) -> None:
        if self.lacks_services:
            self._found = {each.name: each.from_services(self._services) for each in self._plan.service_parameters}
            self.lacks_services = False

    def with_services(self, services: ServiceProvider | None) -> "TypedInvocation":
        """Switch to `services`, which differ from its own only in the `PerCall`s that a wrapper has opened."""
        if services is not self._services and may_hold_per_call(services):
            before, self._services = self._services, services
            if any(isinstance(service, PerCall) or service is before for service in self._found.values()):
                self.lacks_services = True
        return self

    def execute(self, token: CancellationToken | None) -> Marshalled:
        function = self._runner.function
        if not self.takes_call:
            return self._call(function, self._values, token)
        with self._new_scope() as scope:
            self.find_services()
            values = self._supplied(scope, {name: scope.open(each) for name, each in self._found.items()})
            if create := self._runner.create_instance:
                made = create(self._arguments_in(scope))
                function = bind_to_created(function, made, scope.enter(made))
            result = self._call(function, values, token)
            self.raise_if_past_deadline()
            return result

    def aexecute(self, token: CancellationToken | None) -> Awaitable[Marshalled]:
        if self.takes_call:
            return self._aexecute_in_scope(token)
        return self._marshal_async(self._plan.call(self._runner.function, self._values, token), token)

    async def _aexecute_in_scope(self, token: CancellationToken | None) -> Marshalled:
        function = self._runner.function
        async with self._new_scope() as scope:
            self.find_services()
            services = dict(self._found)
            for name, service in services.items():
                if isinstance(service, PerCall):
                    services[name] = await scope.aopen(service)
            values = self._supplied(scope, services)
            if create := self._runner.create_instance:
                made = create(self._arguments_in(scope))
                if inspect.iscoroutine(made):
                    made = await made
                function = bind_to_created(function, made, await scope.aenter(made))
            result = await self._marshal_async(self._plan.call(function, values, token), token)
            self.raise_if_past_deadline()
            return result

    def _new_scope(self) -> ServiceScope:
        scope = ServiceScope(self._services, self.tool_call)
        del self.tool_call  # it refers back to this invocation, and the cycle would keep the call's values alive
        return scope

    def _supplied(self, scope: ServiceScope, services: Values) -> Values:
        """The validated values, with all that the application supplies once the call runs."""
        values = self._values | services
        for name, service in services.items():
            if service is self._services and may_hold_per_call(service):
                values[name] = scope
        for name in self._plan.call_names:
            values[name] = scope.tool_call()
        for name in self._plan.arguments_names:
            values[name] = self._arguments_in(scope)
        for hook in self._deferred:
            values |= hook(self._arguments_in(scope))
        return values

    def _arguments_in(self, scope: ServiceScope) -> AIFunctionArguments:
        """The arguments, with services that open a `PerCall` when it is asked for."""
        assert self._arguments is not None
        if self._arguments.services is not scope and may_hold_per_call(self._services):
            self._arguments = AIFunctionArguments(self._arguments, services=scope, context=self._arguments.context)
        return self._arguments

    def _call(self, function: Callable[..., Any], values: Values, token: CancellationToken | None) -> Marshalled:
        result = self._plan.call(function, values, token)
        if not self._is_plain(result) and _needs_event_loop(result):
            return run_sync(guarded(self._marshal_async(result, token), token, self.timeout))
        hook = self._runner.marshal_result
        if hook is None:
            return self._runner.marshaller.marshal(result)
        result = hook(result, self._plan.declared_type, token or CancellationToken())
        if inspect.isawaitable(result):
            result = run_sync(result)
        return self.custom_result(result, self._runner.options)

    async def _marshal_async(self, result: Any, token: CancellationToken | None) -> Marshalled:
        """Await what the function returned, for as long as that is awaitable, and marshal it."""
        if type(result) is types.CoroutineType:
            result = await result
        is_plain = self._is_plain(result)
        while not is_plain and inspect.isawaitable(result):
            awaitable, result = result, await result
            if result is awaitable:  # as a row of Tortoise ORM is
                break
        if hook := self._runner.marshal_result:
            result = hook(result, self._plan.declared_type, token or CancellationToken())
            return self.custom_result(await maybe_await(result, is_async=True), self._runner.options)
        if not is_plain and isinstance(result, AsyncIterable):
            return await self._runner.marshaller.adrain(result)
        return self._runner.marshaller.marshal(result)

    def _is_plain(self, result: object) -> bool:
        """Whether its class is known to be neither awaitable nor an async iterable. `isinstance` is slow on a model."""
        return type(result) is str or type(result) in self._runner.marshaller.plain_types


def _needs_event_loop(result: object) -> bool:
    """Whether a sync function's result can be read only by async code.

    Django's `QuerySet` can be read either way, and only the function's own thread has its transaction.
    """
    return inspect.isawaitable(result) or (isinstance(result, AsyncIterable) and not is_collection(result))


def no_instance(method: Any) -> str:
    """The error message for a method that is used as a tool without its instance."""
    name = getattr(method, "__qualname__", repr(method))
    return (
        f"{name} is a method, and has no instance. Take it from an instance, use Toolset.from_object(instance), "
        "or pass target= or create_instance=."
    )
