"""Working through jobs, several at a time."""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolbind import CancellationToken
from toolbind.kit import guarded, run_in_thread

from .._calling import is_async
from .._data.results import CaseResult
from .._evaluators.base import Evaluator
from .._evaluators.sample import Sample
from .._judging.judge import Judge
from .executors import call_on
from .ledger import Job, Ledger
from .target import Caller

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Workers share core's pool with the evaluators and judges that they wait for, so they must not fill it.
_MOST_THREADS = 256


@dataclass
class Workers:
    """Gets each job's response, scores it, and gives the result to the ledger."""

    ledger: Ledger
    evaluator: Evaluator
    judge: Judge | None
    concurrency: int = 1
    cancellation: CancellationToken | None = None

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

            await self._drain(jobs, functools.partial(run_in_thread, work), _MOST_THREADS)

    def do(self, job: Job, caller: Caller) -> CaseResult:
        """Do one job on this thread."""
        result = caller.call(job.case, job.repeat)
        if sample := self._sample(result):
            result.metrics = {metric.name: metric for metric in self.evaluator._score(sample)}
        self.ledger.record(job, result)
        return result

    async def score(self, jobs: list[Job], respond: Callable[[Job], Awaitable[CaseResult]]) -> None:
        """Get the responses from `respond`."""

        async def work(queue: Iterator[Job]) -> None:
            for job in queue:
                result = await respond(job)
                if sample := self._sample(result):
                    result.metrics = {metric.name: metric for metric in await self.evaluator._ascore(sample)}
                self.ledger.record(job, result)

        await self._drain(jobs, work, self.concurrency)

    def _sample(self, result: CaseResult) -> Sample | None:
        if result.error or result.response is None:
            return None
        case, cache = result.case, self.ledger.cache
        messages = case.messages.copy()
        return Sample(messages, result.response, case.contexts, self.judge, self.cancellation, result.repeat, cache, {})

    async def _drain(self, jobs: list[Job], work: Callable[[Iterator[Job]], Awaitable[None]], most: int) -> None:
        import asyncio

        waiting = deque(job for job in jobs if job.result is None)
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

        with _progress(len(jobs), len(jobs) - len(waiting)) as advance:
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
def _progress(total: int, done: int) -> Iterator[Callable[[], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield functools.partial(bar.advance, bar.add_task("Evaluating", total=total, completed=done))
