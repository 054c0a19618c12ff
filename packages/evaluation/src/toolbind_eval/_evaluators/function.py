"""Plain functions as evaluators."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Sequence
from operator import attrgetter
from typing import Any, cast, overload

from toolbind import EvaluationContext

from .._data.metrics import BooleanMetric, NumericMetric, StringMetric, verdict
from .base import Evaluator, Measured
from .sample import Sample

_Reader = Callable[[Sample], Any]


def _all_contexts(sample: Sample) -> tuple[EvaluationContext, ...]:
    sample._used.update((context.name, context) for context in sample.contexts)
    return sample.contexts


_BY_NAME: dict[str, _Reader] = {
    **{name: attrgetter(name) for name in ("messages", "response", "text", "calls", "judge", "cancellation")},
    "contexts": _all_contexts,
    "sample": lambda sample: sample,
}


class FunctionEvaluator(Evaluator):
    """What `evaluator` makes."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        threshold: float | None = None,
        higher_is_better: bool = True,
        metric_names: Sequence[str] = (),
    ) -> None:
        inner = function.func if isinstance(function, functools.partial) else function
        self.function = function
        self.metric_names = tuple(metric_names) or (name or getattr(inner, "__name__", type(inner).__name__),)
        self.threshold = threshold
        self.higher_is_better = higher_is_better
        self._declared = tuple(metric_names)
        self._positional, self._keywords = _plan(function, getattr(inspect.unwrap(inner), "__globals__", {}))

    def measure(self, sample: Sample) -> Measured | Awaitable[Measured]:
        keywords = {name: read(sample) for name, read in self._keywords.items()} if self._keywords else {}
        value = self.function(*[read(sample) for read in self._positional], **keywords)
        if not isinstance(value, bool) and inspect.isawaitable(value):
            return self._awaited(value)
        return self._as_metric(value)

    async def _awaited(self, value: Awaitable[Any]) -> Measured:
        return self._as_metric(await value)

    def _as_metric(self, value: Any) -> Measured:
        name, reason = self.metric_names[0], None
        if isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], str):
            value, reason = value
        if isinstance(value, (bool, getattr(sys.modules.get("numpy"), "bool_", bool))):
            return BooleanMetric(name, bool(value), reason)
        if isinstance(value, str):
            return StringMetric(name, value, reason)
        if not hasattr(value, "__float__"):
            return cast(Measured, value)
        meaning = None
        if self.threshold is not None:
            meaning = verdict(value >= self.threshold if self.higher_is_better else value <= self.threshold)
        return NumericMetric(name, value, reason, meaning, higher_is_better=self.higher_is_better)

    def _promised(self) -> Sequence[str]:
        # A function that builds its own metrics may name them as it likes.
        return self._declared


def _plan(function: Callable[..., Any], namespace: dict[str, Any]) -> tuple[list[_Reader], dict[str, _Reader]]:
    """Where each of the function's arguments comes from."""
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    required = [parameter for parameter in parameters if parameter.default is parameter.empty]
    usual = ["response"] if len(required) == 1 else ["messages", "response", "contexts"]
    by_position = dict(zip((parameter.name for parameter in required), usual, strict=False))
    positional, keywords = [], {}
    for parameter in parameters:
        name, kind = parameter.name, parameter.annotation
        if parameter.default is not parameter.empty and name not in _BY_NAME:
            continue
        if isinstance(kind, str):
            kind = str if kind == "str" else namespace.get(kind)
        source = name if name in _BY_NAME else by_position.get(name)
        if isinstance(kind, type) and issubclass(kind, EvaluationContext):
            read: _Reader = functools.partial(Sample.context, kind=kind)
        elif kind is Sample:
            read = _BY_NAME["sample"]
        elif source is None or (source != name and source in (other.name for other in parameters)):
            raise TypeError(
                f"An evaluator can't be given its parameter {name!r}. "
                f"Name it one of {', '.join(_BY_NAME)}, or annotate it with a context class."
            )
        else:
            read = _BY_NAME["text" if source == "response" and kind is str else source]
        if parameter.kind is parameter.KEYWORD_ONLY or parameter.default is not parameter.empty:
            keywords[name] = read
        else:
            positional.append(read)
    return positional, keywords


@overload
def evaluator(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    threshold: float | None = None,
    higher_is_better: bool = True,
    metric_names: Sequence[str] = (),
) -> Evaluator: ...
@overload
def evaluator(
    *,
    name: str | None = None,
    threshold: float | None = None,
    higher_is_better: bool = True,
    metric_names: Sequence[str] = (),
) -> Callable[[Callable[..., Any]], Evaluator]: ...
def evaluator(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Make an evaluator of a function, sync or async. It is a decorator too, with or without parentheses.

    The function's parameters say what it gets: `text`, `calls`, `response`, `messages`, `contexts`, `judge`,
    `cancellation` or `sample` by name, and a context by its annotation. It returns a bool, a number or a string,
    optionally paired with a reason, or else metrics. A number only informs, unless there is a `threshold`.
    """
    return functools.partial(evaluator, **options) if function is None else FunctionEvaluator(function, **options)
