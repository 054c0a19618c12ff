"""A set of tools, with the trusted values and the policies under which they run."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeAlias, TypedDict, Unpack

from .._data.cancellation import CancellationToken
from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.declaration import AIFunctionDeclaration
from .._data.errors import DefinitionError
from .._data.run import ApprovalRequest
from .._functions.binding import ServiceProvider, Services, as_provider
from .._functions.factory import ai_function
from .._functions.function import AIFunction
from .._functions.source import layers
from .batch import Batch

Tool: TypeAlias = AIFunctionDeclaration | Callable[..., Any]
Approver: TypeAlias = Callable[[ApprovalRequest], bool | Awaitable[bool]]


class _Options(TypedDict, total=False):
    services: Services | None
    context: Mapping[str, Any] | None
    approve: Approver | None
    include_detailed_errors: bool
    max_concurrency: int


class _Layered:
    def __init__(self, upper: ServiceProvider, lower: ServiceProvider) -> None:
        self._upper, self._lower = upper, lower

    def get_service(self, service_type: Any, /) -> Any:
        service = self._upper.get_service(service_type)
        return self._lower.get_service(service_type) if service is None else service


class Toolset:
    """Routes a model's calls to functions, and turns failures into results. It is safe to share between threads.

    Args:
        functions: `AIFunction`s, plain callables, or declarations of tools that run elsewhere.
        services: What `FromServices` parameters get.
        context: What `FromContext` parameters get.
        approve: Decides on calls that need approval. It may be async, and only `True` approves.
        include_detailed_errors: Show the model the text of any exception. That text may hold secrets.
        max_concurrency: How many calls to `read_only` functions `acall` runs at once.
    """

    _passthrough: Callable[[object], bool] | None = None

    def __init__(
        self,
        functions: Iterable[Tool],
        *,
        services: Services | None = None,
        context: Mapping[str, Any] | None = None,
        approve: Approver | None = None,
        include_detailed_errors: bool = False,
        max_concurrency: int = 16,
    ) -> None:
        if max_concurrency < 1:
            raise DefinitionError(f"max_concurrency must be at least 1, not {max_concurrency}.")
        self._hold(functions)
        self._services = as_provider(services)
        self._context = dict(context or {})
        self._approve = approve
        self._include_detailed_errors = include_detailed_errors
        self._max_concurrency = max_concurrency

    def _hold(self, functions: Iterable[Tool]) -> None:
        if callable(functions) or isinstance(functions, AIFunctionDeclaration):
            raise DefinitionError("Tools are given as a list. Put this one in brackets.")
        self._tools: dict[str, AIFunctionDeclaration] = {}
        self._derived: dict[str, Any] = {}  # what the adapter kit works out from the tools, shared by scoped copies
        for function in functions:
            tool = function if isinstance(function, AIFunctionDeclaration) else ai_function(function)
            if isinstance(tool, AIFunction):
                tool._check()
            if tool.name in self._tools:
                raise DefinitionError(f"Two tools are named {tool.name!r}. Rename one with ai_function(f, name=...).")
            self._tools[tool.name] = tool

    @classmethod
    def from_object(cls, instance: object, **options: Unpack[_Options]) -> Self:
        """The `@ai_function` methods of `instance`, in the order of their definition. A module works too."""
        holders = [instance] if inspect.ismodule(instance) else reversed(type(instance).__mro__[:-1])
        members = {name: member for holder in holders for name, member in vars(holder).items()}
        names = [name for name, member in members.items() if _is_tool(member)]
        if not names:
            hint = " Pass an instance, not the class." if isinstance(instance, type) else ""
            raise DefinitionError(f"{instance!r} has no @ai_function methods.{hint}")
        return cls([getattr(instance, name) for name in names], **options)

    def scoped(self, *, services: Services | None = None, context: Mapping[str, Any] | None = None) -> Self:
        """A cheap copy for one request, with these services and this context laid over the original's."""
        copy = object.__new__(type(self))
        copy.__dict__ = self.__dict__.copy()
        if context:
            copy._context = {**self._context, **context}
        if (provider := as_provider(services)) is not None:
            copy._services = provider if self._services is None else _Layered(provider, self._services)
        return copy

    def call(
        self,
        calls: Iterable[FunctionCallContent],
        *,
        approvals: Mapping[str, bool] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> list[FunctionResultContent]:
        """Run the calls one after another, and give one result for each, in order.

        Raises:
            ApprovalRequired: Some call waits for a decision, so none has run.
            BindingError: A service or a context value is missing, so none has run. Or `create_instance` gave a wrong
                object, and `results` answers the calls that had started.
            OperationCancelled: The token was cancelled.
        """
        return Batch(self, calls, approvals, cancellation).run()

    async def acall(
        self,
        calls: Iterable[FunctionCallContent],
        *,
        approvals: Mapping[str, bool] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> list[FunctionResultContent]:
        """`call`, from async code. Neighbouring calls to `read_only` functions run at the same time."""
        return await Batch(self, calls, approvals, cancellation).arun()

    def __iter__(self) -> Iterator[AIFunctionDeclaration]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __getitem__(self, name: str) -> AIFunctionDeclaration:
        return self._tools[name]

    def __repr__(self) -> str:
        return f"<Toolset {', '.join(self._tools)}>"


def _is_tool(member: object) -> bool:
    if isinstance(member, AIFunctionDeclaration):
        return True
    is_wrapper = isinstance(member, classmethod | staticmethod) or "__wrapped__" in getattr(member, "__dict__", ())
    return is_wrapper and any(isinstance(layer, AIFunction) for layer in layers(member))
