"""Working through jobs, several at a time."""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from toolbind import CancellationToken, ChatResponse, EvaluationContext
from toolbind.kit import guarded, run_in_thread

from .._calling import is_async
from .._data.charges import not_yet_charged
from .._data.metrics import Metric
from .._data.results import CaseResult
from .._evaluators.base import Evaluator
from .._evaluators.forbidden import has_breach
from .._evaluators.sample import Sample
from .._evaluators.skipping import split_skipped
from .._judging.judge import Judge, judge_charges
from .._prices import PriceList
from .executors import call_on
from .run_writer import NOT_ASKED, Job, RunWriter
from .target import Caller, TargetCall

if TYPE_CHECKING:
    from asyncio import Task
    from concurrent.futures import Executor

# Workers share core's pool with the evaluators and judges that they wait for, so they must not fill it.
_MOST_THREADS = 256


@dataclass
class Workers:
    """Gets each job's response, scores it, and gives the result to the run writer."""

    run_writer: RunWriter
    evaluator: Evaluator
    judge: Judge | None
    concurrency: int = 1
    cancellation: CancellationToken | None = None
    dataset_contexts: Sequence[EvaluationContext] = ()
    """The kinds of context that some case has. An evaluator is skipped for the cases that lack one of these."""
    prices: PriceList = field(default_factory=PriceList)
    retries: int = 0
    """How often the target is called again after an exception or a timeout."""
    _batch: tuple[list[Sample], Task[list[list[Metric]] | BaseException]] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.concurrency, int) or self.concurrency < 1:
            raise ValueError(f"concurrency must be a whole number from 1, not {self.concurrency!r}.")

    async def call(self, jobs: list[Job], caller: Caller, executor: Executor | None) -> None:
        """Get the responses from a target."""
        if executor is not None:
            await self.score(jobs, lambda job: call_on(executor, caller, job.case, job.repeat))
        elif is_async(caller.target):
            await self.score(jobs, lambda job: caller.acall(job.case, job.repeat))
        else:
            # Each thread takes case after case, which saves two hops through the event loop for every one.
            def work(queue: Iterator[Job]) -> None:
                for job in queue:
                    self.do(job, caller)

            await self._work_through(jobs, functools.partial(run_in_thread, work), _MOST_THREADS)

    def do(self, job: Job, caller: Caller) -> CaseResult:
        """Do one job on this thread."""
        while job.answer is None:
            self._accept_or_retry(job, caller.call(job.case, job.repeat))
        result = job.answer
        if result.error:
            self._record(job, result, self._failures_so_far(result))
        else:
            self._record(job, result, self.evaluator._score(self._sample(result)))
        return result

    async def score(self, jobs: list[Job], respond: Callable[[Job], Awaitable[TargetCall]] | None = None) -> None:
        """Score the jobs' answers, and get those that they lack from `respond`."""

        async def work(queue: Iterator[Job]) -> None:
            for job in queue:
                while job.answer is None:
                    assert respond is not None
                    call = await respond(job)
                    if call.may_be_retried:  # deciding that runs users' evaluators
                        await run_in_thread(self._accept_or_retry, job, call)
                    else:
                        self._accept_or_retry(job, call)
                result = job.answer
                if result.error:
                    metrics = await run_in_thread(self._failures_so_far, result)
                else:
                    metrics = await self._ascore(self._sample(result))
                self._record(job, result, metrics)

        await self._work_through(jobs, work, self.concurrency)

    async def _ascore(self, sample: Sample) -> list[Metric]:
        """Users' sync code runs off the event loop. While it is quick, samples that are ready share one trip there."""
        if not self.evaluator._is_quick():
            return await self.evaluator._ascore(sample)
        if self._batch is None:
            import asyncio

            waiting: list[Sample] = []
            self._batch = waiting, asyncio.create_task(self._score_batch(waiting))
        samples, scoring = self._batch
        position = len(samples)
        samples.append(sample)
        if isinstance(scored := await scoring, BaseException):
            raise scored
        return scored[position]

    async def _score_batch(self, samples: list[Sample]) -> list[list[Metric]] | BaseException:
        self._batch = None
        try:
            return await run_in_thread(lambda: [self.evaluator._score(sample) for sample in samples])
        except KeyboardInterrupt as interruption:  # if it left this task, it would stop the event loop
            return interruption

    def _accept_or_retry(self, job: Job, call: TargetCall) -> None:
        """Make the call's result the job's answer, unless it is to be replaced. Its cost and time stay either way."""
        result = call.result
        if call.has_journal_replays and not (job.retries or job.may_have_begun):
            result.error, call.may_be_retried = NOT_ASKED, False
        if job.replaced_charges:
            live = not_yet_charged(result.charges, call.replayed)
            result.charges = job.replaced_charges + live + not_yet_charged(call.replayed, job.replaced_charges)
        result.latency += job.replaced_latency
        has_retries_left = call.may_be_retried and job.retries < self.retries
        if has_retries_left and not has_breach(result) and not self._failures_so_far(result):
            job.retries += 1
            job.replaced_charges, job.replaced_latency = result.charges, result.latency
        else:
            job.answer = result
            self.run_writer.keep_answer(job, result)

    def _failures_so_far(self, result: CaseResult) -> list[Metric]:
        """The metrics that a broken-off try has already failed, so that neither a crash nor a retry hides them.

        A metric that would also fail if nothing had been done may only miss what was still to come. No judge is paid.
        """
        if result.response is None or not result.response.messages:
            return []
        sample = replace(self._sample(result), judge=None)
        failed = [metric for metric in self.evaluator._score(sample) if metric.failed]
        if not failed:
            return []
        idle = replace(sample._copy_for_evaluator(), response=ChatResponse("No answer."))
        failing_anyway = {metric.name for metric in self.evaluator._score(idle) if metric.failed}
        return [metric for metric in failed if metric.name not in failing_anyway]

    def _sample(self, result: CaseResult) -> Sample:
        assert result.response is not None
        case, cache = result.case, self.run_writer.cache
        messages = case.messages.copy()
        return Sample(
            messages,
            result.response,
            case.contexts,
            self.judge,
            self.cancellation,
            result.repeat,
            cache,
            {},
            None,
            result.state,
            result.pending,
            case,
            result.denied,
        )

    def _record(self, job: Job, result: CaseResult, metrics: list[Metric]) -> None:
        result.metrics, result.skipped = split_skipped(metrics, result.finish_reason, self.dataset_contexts)
        judged = judge_charges(metrics)
        if result.charges or judged:
            result.charges = self.prices.priced([*(one for one in result.charges if one.payer != "judge"), *judged])
        self.run_writer.record(job, result)

    async def _work_through(self, jobs: list[Job], work: Callable[[Iterator[Job]], Awaitable[None]], most: int) -> None:
        import asyncio

        waiting = deque(jobs)
        failures: list[BaseException] = []

        def queue(advance: Callable[[], None]) -> Iterator[Job]:
            while not (self.cancellation and self.cancellation.is_cancelled):
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                yield job
                advance()

        async def worker(advance: Callable[[], None]) -> None:
            try:
                await work(queue(advance))
            except BaseException as error:  # a KeyboardInterrupt that left a task would stop its event loop
                failures.append(error)
                waiting.clear()

        with _progress(len(jobs)) as advance:
            try:
                count = min(self.concurrency, most, len(waiting))
                await guarded(asyncio.gather(*[worker(advance) for _ in range(count)]), self.cancellation)
            finally:
                waiting.clear()  # threads can't be cancelled, but they can be left nothing to do
        if failures:
            raise failures[0]
        if self.cancellation:
            self.cancellation.raise_if_cancelled()


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield functools.partial(bar.advance, bar.add_task("Evaluating", total=total))
