"""The base of every evaluator."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from dataclasses import replace
from inspect import isawaitable
from time import perf_counter
from typing import TYPE_CHECKING, Any, ClassVar, cast

from toolbind import CancellationToken, ChatResponse, TextContent
from toolbind.kit import guarded, run_in_thread, run_sync

from .._calling import is_async, is_user_failure
from .._data.cases import Contexts, Messages, as_contexts, as_messages
from .._data.metrics import Diagnostic, EvaluationResult, Metric
from .._data.outcome import Response
from .._data.read_answer import read_answer
from .._data.transcripts import why_unscorable
from .._errors import EvaluationError, JudgeError, NotApplicable, describe_error
from .._secrets import without_secrets
from .own_names import with_own_names
from .sample import Sample
from .skipping import split_skipped

if TYPE_CHECKING:
    from .._judging.judge import Judge

Measured = Metric | Sequence[Metric] | EvaluationResult

# A call that returns within this many seconds waits for nothing, and costs less than a hop to a thread.
_QUICK = 2e-4
_DECAY = 0.8  # how much of a slow call is remembered at the next, so that one quick call proves nothing


class Evaluator:
    """Scores responses. A subclass sets `metric_names` and implements `measure`."""

    metric_names: Sequence[str] = ()
    """The metrics that this evaluator gives. When it fails, each of them carries the error."""

    _metric_type: ClassVar[type[Metric]] = Metric
    _slowest = 10 * _QUICK  # the seconds that the slowest of the recent measurements took

    def measure(self, sample: Sample) -> Measured | Awaitable[Measured]:
        """Give the metrics. It may be async, and an exception becomes their error."""
        raise NotImplementedError(f"{type(self).__name__} must implement measure(sample).")

    def evaluate(
        self,
        messages: Messages,
        response: Response,
        *,
        contexts: Contexts = (),
        judge: Judge | None = None,
        cancellation: CancellationToken | None = None,
    ) -> EvaluationResult:
        """Score `response` as an answer to `messages`. What goes wrong while scoring is reported on the metrics."""
        sample = _sample(messages, response, contexts, judge, cancellation)
        return EvaluationResult(*split_skipped(self._score(sample), sample._finish_reason))

    async def aevaluate(
        self,
        messages: Messages,
        response: Response,
        *,
        contexts: Contexts = (),
        judge: Judge | None = None,
        cancellation: CancellationToken | None = None,
    ) -> EvaluationResult:
        """`evaluate`, from async code."""
        sample = _sample(messages, response, contexts, judge, cancellation)
        return EvaluationResult(*split_skipped(await self._ascore(sample), sample._finish_reason))

    def _score(self, sample: Sample) -> list[Metric]:
        started = self._start(sample)
        if isinstance(started, list):
            return started
        return run_sync(self._finish(sample, started))

    async def _ascore(self, sample: Sample) -> list[Metric]:
        # Code that was quick so far may wait this time. On the loop, that would time out other cases' targets.
        if (self._is_quick() and self._never_waits()) or is_async(self.measure):
            started = self._start(sample)
        else:
            started = await guarded(run_in_thread(self._start, sample), sample.cancellation)
        if isinstance(started, list):
            return started
        return await self._finish(sample, started)

    def _start(self, sample: Sample) -> list[Metric] | Awaitable[Measured]:
        """The metrics of a sync `measure`, or what there is to await of an async one."""
        start, waits = perf_counter(), False
        try:
            if sample.cancellation:
                sample.cancellation.raise_if_cancelled()
            if cause := why_unscorable(sample._finish_reason):
                raise EvaluationError(cause)
            if sample._state is None and _is_empty(sample.response):
                raise EvaluationError("The response is empty.")
            measured = self.measure(sample)
            waits = not isinstance(measured, Metric) and isawaitable(measured)
            if waits:
                return cast(Awaitable[Measured], measured)
            return self._complete(sample, measured)
        except BaseException as error:
            return self._fail(sample, error)
        finally:
            seconds = 1.0 if waits else perf_counter() - start
            vars(self)["_slowest"] = max(seconds, self._slowest * _DECAY)  # a subclass may be frozen

    async def _finish(self, sample: Sample, pending: Awaitable[Measured]) -> list[Metric]:
        try:
            return self._complete(sample, await guarded(pending, sample.cancellation))
        except BaseException as error:
            return self._fail(sample, error)

    def _complete(self, sample: Sample, measured: Any) -> list[Metric]:
        """What `measure` gave as metrics, with their contexts, and an error for each declared one that is absent."""
        metrics = [measured] if isinstance(measured, Metric) else _as_metrics(measured)
        given = [metric.name for metric in metrics]
        for name in self._declared_names():
            if name not in given:
                metrics.append(self._errored(name, "The evaluator declares this metric, but didn't give it."))
        for metric in metrics:
            if sample._used:
                metric.context = sample._used | metric.context
            if metric.diagnostics:
                metric.diagnostics = [replace(one, message=without_secrets(one.message)) for one in metric.diagnostics]
        return metrics

    def _fail(self, sample: Sample, error: BaseException) -> list[Metric]:
        if not is_user_failure(error):
            raise error
        if sample.cancellation:
            sample.cancellation.raise_if_cancelled()
        names = self.metric_names or [type(self).__name__]
        metrics = [self._errored(name, describe_error(error)) for name in names]
        if isinstance(error, NotApplicable):
            for metric in metrics:
                metric.diagnostics = [Diagnostic("error", str(error), _skip_cause=error.cause)]
        elif isinstance(error, JudgeError):
            metrics[0].metadata = error.cost
        return self._complete(sample, metrics)

    def _is_quick(self) -> bool:
        return self._slowest < _QUICK

    def _never_waits(self) -> bool:
        """Whether `measure` is known to do no I/O, as in the built-in evaluators."""
        return type(self).__module__.startswith("toolbind_eval.")

    def _declared_names(self) -> Sequence[str]:
        return self.metric_names

    def _errored(self, name: str, message: str) -> Metric:
        return self._metric_type(name, diagnostics=[Diagnostic("error", message)])


def _sample(
    messages: Messages, response: Response, contexts: Contexts, judge: Judge | None, token: CancellationToken | None
) -> Sample:
    asked = as_messages(messages)
    answer, contexts = read_answer(response, asked), as_contexts(contexts)
    return Sample(
        asked,
        with_own_names(answer.response, contexts),
        contexts,
        judge,
        token,
        0,
        None,
        {},
        answer.finish_reason,
        answer.state,
        answer.pending,
        None,
        answer.denied,
    )


def _as_metrics(measured: object) -> list[Metric]:
    metrics = measured
    if isinstance(measured, EvaluationResult):
        note = Diagnostic("error", "The evaluator skipped this metric.", _skip_cause="returned None")
        metrics = [*measured.metrics.values(), *(Metric(name, diagnostics=[note]) for name in measured.skipped)]
    if not isinstance(metrics, list | tuple) or not metrics or not all(isinstance(one, Metric) for one in metrics):
        raise EvaluationError(f"The evaluator returned {measured!r:.80} where a metric was expected.")
    if len({metric.name for metric in metrics}) < len(metrics):
        raise EvaluationError("The evaluator returned two metrics of the same name.")
    return list(metrics)


def _is_empty(response: ChatResponse) -> bool:
    for message in response.messages:
        for content in message.contents:
            if not isinstance(content, TextContent) or content.text.strip():
                return False
    return True
