"""Validating and running a subclass of `AIFunction`, which is reached through its own `invoke` or `ainvoke`."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .._arguments.parsing import copy_arguments
from .._data.cancellation import CancellationToken
from .._results.marshalling import Marshalled
from .._types.json_schemas import drop_placeholder_nulls
from .binding import AIFunctionArguments
from .invocation import Invocation, ParameterInfo, Runner
from .options import DEFAULT_SERIALIZER_OPTIONS, ApprovalRule
from .services import ServiceProvider, ServiceScope, may_hold_per_call
from .typed_runner import TypedInvocation, WrapperHandover, current_handover, fingerprint

if TYPE_CHECKING:
    from .._schemas.checker import SchemaChecker


def entry_points_of(cls: type) -> set[str]:
    """Which of `invoke` and `ainvoke` the nearest class that defines either has."""
    return next(names for base in cls.__mro__ if (names := {"invoke", "ainvoke"} & vars(base).keys()))


class SubclassRunner(Runner):
    """The runner of a hand-written tool, whose arguments are checked against its JSON Schema."""

    def __init__(self, tool: Any) -> None:
        self.tool = tool
        self.options = DEFAULT_SERIALIZER_OPTIONS
        self.entry_points = entry_points_of(type(tool))
        self._cached_checker: tuple[object, SchemaChecker] | None = None

    def _checker(self) -> "SchemaChecker":
        from .._schemas.checker import SchemaChecker

        schema = self.tool.json_schema
        if self._cached_checker is None or (
            self._cached_checker[0] is not schema and self._cached_checker[0] != schema
        ):
            self._cached_checker = schema, SchemaChecker(schema, self.options)
        return self._cached_checker[1]

    def parse(self, text: str) -> dict[str, Any]:
        return self._checker().parse(text)

    def validate(
        self, given: str | Mapping[str, Any], context: Mapping[str, Any], services: ServiceProvider | None
    ) -> Invocation:
        self.tool.check_context(context)
        arguments = AIFunctionArguments(self._checker().validate(given), services=services, context=context)
        self.tool.check_arguments(arguments)
        return SubclassInvocation(self, arguments, None)


class WrapperRunner(SubclassRunner):
    """The runner of a `DelegatingAIFunction`. Unless it has a schema of its own, its inner function validates."""

    def __init__(self, tool: Any) -> None:
        super().__init__(tool)
        self.options = self._inner.options

    @property
    def _inner(self) -> Runner:
        return self.tool.inner_function.tool_runner  # type: ignore[no-any-return]

    @property
    def _has_inner_schema(self) -> bool:
        own, inner = self.tool.json_schema, self.tool.inner_function.json_schema
        return own is inner or bool(own == inner)

    @property
    def parameter_info(self) -> ParameterInfo:
        return self._inner.parameter_info if self._has_inner_schema else ParameterInfo()

    @property
    def innermost(self) -> Runner:
        return self._inner.innermost

    def check(self) -> None:
        self._inner.check()

    def parse(self, text: str) -> dict[str, Any]:
        return self._inner.parse(text) if self._has_inner_schema else super().parse(text)

    def validate(
        self, given: str | Mapping[str, Any], context: Mapping[str, Any], services: ServiceProvider | None
    ) -> Invocation:
        if not self._has_inner_schema:
            return super().validate(given, context, services)
        self.tool.check_context(context)
        sent = self.parse(given) if isinstance(given, str) else given
        schema = self.tool.json_schema
        without_nulls = drop_placeholder_nulls(copy_arguments(sent), schema, schema)  # a validator may change `sent`
        inner = self._inner.validate(sent, context, services)
        if isinstance(inner, SubclassInvocation):
            return SubclassInvocation(self, inner.arguments, inner.validated)
        assert isinstance(inner, TypedInvocation)
        return SubclassInvocation(self, AIFunctionArguments(without_nulls, services=services, context=context), inner)

    def approval_rules(self, own: ApprovalRule) -> list[ApprovalRule]:
        inner = self._inner.approval_rules(self.tool.inner_function.requires_approval)
        if inner and not self._has_inner_schema:
            return [True]  # the inner predicate can't judge arguments of another shape
        if own and own not in inner:
            return [*inner, own]
        return inner


class SubclassInvocation(Invocation):
    """The arguments for a subclass's `invoke`. `validated` is the invocation of a typed function that it wraps."""

    takes_token = lends_thread = True

    def __init__(
        self, runner: SubclassRunner, arguments: AIFunctionArguments, validated: TypedInvocation | None
    ) -> None:
        self._runner, self.arguments, self.validated = runner, arguments, validated
        self.lacks_services = bool(validated and validated.lacks_services)
        self.is_async = "invoke" not in runner.entry_points
        self.on_thread = "ainvoke" not in runner.entry_points

    def visible_values(self) -> dict[str, Any]:
        return self.validated.visible_values() if self.validated else dict(self.arguments)

    def find_services(self) -> None:
        if self.validated:
            self.validated.find_services()

    def execute(self, token: CancellationToken | None) -> Marshalled:
        with ServiceScope(self.arguments.services, self.tool_call) as scope:
            with self._handing_over(scope):
                result = self._runner.tool.invoke(self.arguments, token)
            self.raise_if_past_deadline()
            return self.custom_result(result, self._runner.options)

    async def aexecute(self, token: CancellationToken | None) -> Marshalled:
        async with ServiceScope(self.arguments.services, self.tool_call) as scope:
            with self._handing_over(scope):
                result = await self._runner.tool.ainvoke(self.arguments, token)
            self.raise_if_past_deadline()
            return self.custom_result(result, self._runner.options)

    @contextlib.contextmanager
    def _handing_over(self, scope: ServiceScope) -> Iterator[None]:
        """Let the wrapped function find this invocation and its services, while the subclass's method runs."""
        arguments = self.arguments
        if may_hold_per_call(arguments.services):
            arguments.services = scope
        unchanged = self.validated and (fingerprint(arguments), id(arguments.services))
        reset_token = current_handover.set(WrapperHandover(self._runner.innermost, self, self.validated, unchanged))
        try:
            yield
        finally:
            current_handover.reset(reset_token)
