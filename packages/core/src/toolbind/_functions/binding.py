"""The public names with which parameters get values that don't come from the model."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn, Protocol, TypeAlias, TypeVar, runtime_checkable

from .._data.errors import DefinitionError

T = TypeVar("T")


@runtime_checkable
class ServiceProvider(Protocol):
    """Gives services by type. Wherever one is taken, a mapping from type to object will do."""

    def get_service(self, service_type: Any, /) -> Any:
        """The service of that type, or None."""


Services: TypeAlias = ServiceProvider | Mapping[Any, Any]


class _MappedServices(dict[Any, Any]):
    get_service = dict.get

    def __repr__(self) -> str:
        return f"<{len(self)} services>"


def as_provider(services: Services | None) -> ServiceProvider | None:
    if services is None or hasattr(services, "get_service"):
        return services
    if not isinstance(services, Mapping):
        raise TypeError("services must be a mapping from type to object, or have a get_service(type) method.")
    return _MappedServices(services)


class AIFunctionArguments(dict[str, Any]):
    """The arguments of one invocation, with the trusted `services` and `context` beside them."""

    __slots__ = ("_services", "context")

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        services: Services | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        if values:
            self.update(values)
        self._services = as_provider(services)
        # A copy, so that what one invocation writes here reaches no other.
        self.context: dict[str, Any] = {} if context is None else dict(context)

    @property
    def services(self) -> ServiceProvider | None:
        """Where `FromServices` parameters are looked up."""
        return self._services

    @services.setter
    def services(self, services: Services | None) -> None:
        self._services = as_provider(services)

    def copy(self) -> "AIFunctionArguments":
        """A shallow copy, with the same services and context."""
        return AIFunctionArguments(self, services=self._services, context=self.context)


class CheckedArguments(AIFunctionArguments):
    """What a wrapper is given. If it passes them on unchanged, the very values that were approved are run."""

    __slots__ = ("_earlier",)

    def __init__(self, values: Mapping[str, Any] | None = None, **trusted: Any) -> None:
        super().__init__(values, **trusted)
        self._earlier: tuple[object, ...] | None = None

    def _state(self, function: object) -> tuple[object, ...]:
        trusted = {name: id(value) for name, value in self.context.items()}
        return function, repr(self), id(self._services), trusted

    def remember(self, function: object, prepared: object) -> None:
        self._earlier = self._state(function), prepared, self._services, dict(self.context)  # held, so ids stay theirs

    def recall(self, function: object) -> Any:
        """What was remembered, but only once, because a function may change the values that it is given."""
        earlier, self._earlier = self._earlier, None
        return earlier[1] if earlier and earlier[0] == self._state(function) else None

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {"_services": self._services, "context": self.context, "_earlier": None}


@dataclass(frozen=True)
class ParameterBinding:
    """What `configure_parameter_binding` decides for one parameter. The two choices are independent."""

    bind: Callable[[inspect.Parameter, AIFunctionArguments], Any] | None = None
    exclude_from_schema: bool = False


@dataclass(frozen=True)
class Trusted:
    """Marks a parameter whose value the application supplies."""

    name: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> NoReturn:
        raise DefinitionError(
            f"{self.name} stands inside another type, where the model would set it. "
            f"Make it a parameter of its own, with {self.name}[...] around the whole type."
        )


FROM_SERVICES, FROM_CONTEXT = Trusted("FromServices"), Trusted("FromContext")

FromServices: TypeAlias = Annotated[T, FROM_SERVICES]
"""`db: FromServices[Database]` gets the service of that type. The model neither sees nor sets it."""

FromContext: TypeAlias = Annotated[T, FROM_CONTEXT]
"""`user: FromContext[str]` gets `context["user"]`. The model neither sees nor sets it."""
