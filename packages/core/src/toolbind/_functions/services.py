"""Services: where they are looked up, and how those that last for one call are opened and released."""

import contextlib
import inspect
import logging
import sys
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

from .._concurrency.coroutines import run_inline
from .._concurrency.threads import as_sync_manager, run_sync
from .._concurrency.waiting import is_being_cancelled
from .._data.errors import (
    FAILED_COMMIT,
    BindingError,
    DefinitionError,
    OperationCancelled,
    ResultError,
    leaves_outcome_unknown,
)
from .call import ToolCall


@runtime_checkable
class ServiceProvider(Protocol):
    """Gives services by type. Wherever one is taken, a mapping from type to object will do."""

    def get_service(self, service_type: Any, /) -> Any:
        """The service of that type, or None."""


Services: TypeAlias = ServiceProvider | Mapping[Any, Any]


class PerCall:
    """A service that `factory` makes for each call that needs it, once the call is approved.

    The factory may be async, or a generator function with one `yield`, and may take the `ToolCall`. If it gives a
    context manager, the function gets what entering it gives. It is left after the result is marshalled, and sees any
    exception.
    """

    def __init__(self, factory: Callable[..., Any]) -> None:
        is_manager = hasattr(type(factory), "__enter__") or hasattr(type(factory), "__aenter__")
        if not callable(factory) or is_manager:
            raise DefinitionError("PerCall takes a function that makes the service. Pass it without calling it.")
        self._takes_call = _has_required_parameter(factory)
        functions = factory, type(factory).__call__
        if any(map(inspect.isgeneratorfunction, functions)):
            factory = contextlib.contextmanager(factory)
        elif any(map(inspect.isasyncgenfunction, functions)):
            factory = contextlib.asynccontextmanager(factory)
        self._factory = factory

    def make(self, call: Callable[[], ToolCall]) -> Any:
        """Call the factory, with `call()` if it takes the call."""
        return self._factory(call()) if self._takes_call else self._factory()


def _has_required_parameter(function: Callable[..., Any]) -> bool:
    try:
        first = next(iter(inspect.signature(function).parameters.values()))
    except (StopIteration, TypeError, ValueError):
        return False
    return first.default is first.empty and first.kind <= first.POSITIONAL_OR_KEYWORD


class MappedServices(dict[Any, Any]):
    """Services in a mapping, which can be looked up without making anything."""

    get_service = dict.get

    def __repr__(self) -> str:
        return f"<{len(self)} services>"


class _LayeredServices:
    """The services of one provider, and those of a second where the first has none."""

    def __init__(self, upper: ServiceProvider, lower: ServiceProvider) -> None:
        self._upper, self._lower = upper, lower

    def get_service(self, service_type: Any, /) -> Any:
        service = self._upper.get_service(service_type)
        return self._lower.get_service(service_type) if service is None else service


def as_provider(services: Services | None) -> ServiceProvider | None:
    if services is None or hasattr(services, "get_service"):
        return services
    if not isinstance(services, Mapping):
        raise TypeError("services must be a mapping from type to object, or have a get_service(type) method.")
    return MappedServices(services)


def layered(upper: ServiceProvider | None, lower: ServiceProvider | None) -> ServiceProvider | None:
    """The services of `upper`, and those of `lower` where it has none."""
    if upper is None:
        return lower
    if lower is None:
        return upper
    if isinstance(upper, MappedServices) and isinstance(lower, MappedServices):
        return MappedServices(lower | {kind: service for kind, service in upper.items() if service is not None})
    return _LayeredServices(upper, lower)


def may_hold_per_call(services: ServiceProvider | None) -> bool:
    """Whether a look-up may give a `PerCall`, which only a `ServiceScope` can open."""
    if isinstance(services, MappedServices):
        return any(isinstance(service, PerCall) for service in services.values())
    return isinstance(services, (_LayeredServices, _Unopened, ServiceScope))


class ServiceScope:
    """The services of one running call, as a context manager. Each `PerCall` is opened on first use.

    They are released in reverse order. Unlike in an `ExitStack`, none can suppress a failure, so that each one rolls
    back, and a failed commit is a failed call.
    """

    _cancel_scope: Any = None
    """anyio's scope around the async services. Its cancellation repeats at every `await`, even those of a rollback."""

    def __init__(self, services: ServiceProvider | None, call: Callable[[], ToolCall]) -> None:
        self._is_async = False
        self._services = services
        self.tool_call = call
        self._opened: dict[PerCall, Any] = {}
        self._exits: list[tuple[Callable[..., Any], bool]] = []
        """Each context manager's `__exit__` or `__aexit__`, and whether it is the latter."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run_inline(self.__aexit__(kind, error, traceback))

    async def __aenter__(self) -> Self:
        self._is_async = True
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Leave each context manager, showing it the latest failure."""
        if self._opened and isinstance(error, ResultError):
            error.may_be_undone = True
        failure = error
        while self._exits:
            leave, is_async = self._exits.pop()
            if self._cancel_scope is not None and failure is not None:
                self._cancel_scope.shield = True
            details = (None, None, None) if failure is None else (type(failure), failure, failure.__traceback__)
            try:
                if is_async:
                    await leave(*details)
                else:
                    leave(*details)
            except Exception as raised:
                if failure is None or not self._outranks_release_error(failure):
                    failure = raised
                elif raised is not failure:
                    logging.getLogger("toolbind").exception("A service failed while it was released")
            except BaseException as raised:
                failure = raised
        if failure is not error and failure is not None:
            if error is None:
                with contextlib.suppress(AttributeError):  # a frozen dataclass takes no note
                    failure.add_note(FAILED_COMMIT)
            raise failure

    def _outranks_release_error(self, failure: BaseException) -> bool:
        """Whether a failed rollback must not replace `failure`, which is a cancellation or an uncertain write."""
        if isinstance(failure, Exception):
            return isinstance(failure, OperationCancelled) or leaves_outcome_unknown(failure)
        if self._is_async and isinstance(failure, sys.modules["asyncio"].CancelledError):
            return is_being_cancelled()  # or else it came from the service's own timeout or task group
        return True

    def get_service(self, service_type: Any, /) -> Any:
        if self._services is None:
            return None
        return self.open(self._services.get_service(service_type))

    def unopened(self) -> ServiceProvider:
        """The services for a wrapped function, which shares those that are open and opens the rest by itself."""
        return _Unopened(self._services, self._opened)

    def open(self, service: Any) -> Any:
        """The service itself or, for a `PerCall`, what it makes for this call."""
        if not isinstance(service, PerCall):
            return service
        if service not in self._opened:
            self._opened[service] = self.enter(service.make(self.tool_call))
        return self._opened[service]

    async def aopen(self, service: PerCall) -> Any:
        if service not in self._opened:
            self._opened[service] = await self.aenter(service.make(self.tool_call))
        return self._opened[service]

    def enter(self, made: Any) -> Any:
        """Await and enter `made` as it needs, from sync code."""
        if hasattr(made, "__enter__"):
            return self._enter_sync(made)
        if not hasattr(made, "__aenter__") and not inspect.isawaitable(made):
            return made
        if self._is_async:
            getattr(made, "close", lambda: None)()
            raise BindingError("get_service can't wait for an async PerCall. Take it as a FromServices parameter.")
        if hasattr(made, "__aenter__"):
            return self._enter_sync(as_sync_manager(made))
        return self.enter(run_sync(made))

    async def aenter(self, made: Any) -> Any:
        """`enter`, from async code."""
        if hasattr(made, "__aenter__"):
            if self._cancel_scope is None and (anyio := sys.modules.get("anyio")):
                self._cancel_scope = self._enter_sync(anyio.CancelScope())  # first, as a service may nest its own
            leave = made.__aexit__
            entered = await made.__aenter__()
            self._exits.append((leave, True))
            return entered
        if hasattr(made, "__enter__"):
            return self._enter_sync(made)
        # This comes last, since some context managers are awaitable too, and only entering them leads to their release.
        if inspect.isawaitable(made):
            return await self.aenter(await made)
        return made

    def _enter_sync(self, manager: Any) -> Any:
        leave = manager.__exit__
        entered = manager.__enter__()
        self._exits.append((leave, False))
        return entered


class _Unopened:
    """A scope's services, where a `PerCall` that it hasn't opened is left for another scope to open."""

    def __init__(self, services: ServiceProvider | None, opened: dict[PerCall, Any]) -> None:
        self._services, self._opened = services, opened

    def get_service(self, service_type: Any, /) -> Any:
        if self._services is None:
            return None
        service = self._services.get_service(service_type)
        if isinstance(service, PerCall):
            return self._opened.get(service, service)
        return service
