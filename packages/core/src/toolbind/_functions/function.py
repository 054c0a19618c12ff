"""`AIFunction`: a tool that can be run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .._concurrency.threads import run_in_thread, run_sync
from .._concurrency.waiting import linked_token
from .._data.cancellation import CancellationToken
from .._data.declaration import AIFunctionDeclaration
from .._data.errors import BindingError
from .binding import AIFunctionArguments
from .invocation import Invocation, Runner
from .options import ApprovalRule
from .services import Services, as_provider
from .subclass_runner import SubclassRunner
from .typed_runner import outer_invocation


class AIFunction(AIFunctionDeclaration):
    """A tool that can be run. `ai_function` makes one from a callable.

    To write one by hand, subclass it and override `invoke`, `ainvoke` or both. Every other entry point leads to them.
    """

    underlying_method: Callable[..., Any] | None = None
    additional_properties: Mapping[str, Any] = {}
    requires_approval: ApprovalRule = False
    context_keys: Collection[str] = ()
    """The context values that a hand-written tool needs. A missing one is a `BindingError` before any call."""

    def __init__(
        self,
        name: str,
        description: str = "",
        json_schema: dict[str, Any] | None = None,
        return_json_schema: dict[str, Any] | None = None,
        *,
        additional_properties: Mapping[str, Any] | None = None,
        requires_approval: ApprovalRule = False,
        read_only: bool = False,
        idempotent: bool = False,
    ) -> None:
        super().__init__(name, description, json_schema, return_json_schema)
        self.additional_properties = dict(additional_properties or self.additional_properties)
        if requires_approval:
            self.requires_approval = requires_approval
        if read_only:
            self.read_only = read_only
        if idempotent:
            self.idempotent = idempotent

    def check_context(self, context: Mapping[str, Any]) -> None:
        """Raise `BindingError` if a hand-written tool can't run with `context`. It is called before any call runs."""
        for key in self.context_keys:
            if key not in context:
                fix = f"Pass context={{{key!r}: ...}} to the toolset or the call."
                raise BindingError(f"{self.name} has no value for {key!r}. {fix}")

    def check_arguments(self, arguments: AIFunctionArguments) -> None:
        """Raise `ArgumentError` for arguments that fit a hand-written tool's schema, but that it can't run with.

        It is called before approval, so that nobody is asked about a call that would be refused.
        """

    def invoke(self, arguments: Mapping[str, Any] | None = None, cancellation: CancellationToken | None = None) -> Any:
        """Run the function. The result is JSON data, or content."""
        if type(self).ainvoke is AIFunction.ainvoke:
            raise NotImplementedError(f"{type(self).__name__} must override invoke or ainvoke.")
        return invoke_through_ainvoke(self.ainvoke, arguments, cancellation)

    async def ainvoke(
        self, arguments: Mapping[str, Any] | None = None, cancellation: CancellationToken | None = None
    ) -> Any:
        """`invoke`, from async code."""
        return await ainvoke_through_invoke(self, self.invoke, arguments, cancellation)

    def invoke_json(
        self,
        text: str,
        *,
        services: Services | None = None,
        context: Mapping[str, Any] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> Any:
        """Run the function on a model's argument text. The result is text for the model, or content."""
        return self._validated(text, services, context).run(cancellation).value

    async def ainvoke_json(
        self,
        text: str,
        *,
        services: Services | None = None,
        context: Mapping[str, Any] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> Any:
        """`invoke_json`, from async code."""
        return (await self._validated(text, services, context).arun(cancellation)).value

    def _validated(self, text: str, services: Services | None, context: Mapping[str, Any] | None) -> Invocation:
        invocation = self.tool_runner.validate(text, context or {}, as_provider(services))
        invocation.is_for_model = True
        return invocation.set_up_standalone(self, context)

    @functools.cached_property
    def tool_runner(self) -> Runner:
        """How a toolset validates and runs this function. It is not for applications."""
        return SubclassRunner(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tool_runner"}


def invoke_through_ainvoke(
    ainvoke: Any, arguments: Mapping[str, Any] | None, cancellation: CancellationToken | None
) -> Any:
    """Serve a sync caller with a tool's `ainvoke`."""
    return run_sync(ainvoke(as_arguments(arguments), cancellation), lend_thread=True)


async def ainvoke_through_invoke(
    tool: AIFunction, invoke: Any, arguments: Mapping[str, Any] | None, cancellation: CancellationToken | None
) -> Any:
    """Serve an async caller with a tool's `invoke`, on a worker thread."""
    work = functools.partial(invoke, as_arguments(arguments))
    outer = outer_invocation(tool)
    with linked_token(cancellation) as token:
        if outer:
            return await outer.run_on_worker(work, token)
        return await run_in_thread(work, token)


def as_arguments(arguments: Mapping[str, Any] | None) -> AIFunctionArguments:
    return arguments if isinstance(arguments, AIFunctionArguments) else AIFunctionArguments(arguments)
