"""Running cases, and scoring a run again."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from toolbind import CancellationToken
from toolbind.kit import run_in_thread, run_sync

from .._data.cases import Case
from .._data.results import CaseResult
from .._datasets.load import load_cases
from .._errors import DatasetError
from .._evaluators.composite import CompositeEvaluator, Evaluators
from .._judging.judge import Judge
from .fingerprint import fingerprinted
from .ledger import Job, Ledger
from .run import EvaluationRun
from .store import DEFAULT_STORE, StorePath
from .target import Caller, Target
from .workers import Workers

if TYPE_CHECKING:
    from concurrent.futures import Executor

Cases = Iterable[Case] | Case | str | os.PathLike[str]


def evaluate(
    cases: Cases,
    target: Target,
    evaluators: Evaluators,
    *,
    name: str | None = None,
    store: StorePath | None = DEFAULT_STORE,
    judge: Judge | None = None,
    repeats: int = 1,
    concurrency: int = 16,
    resume: bool = False,
    executor: Executor | None = None,
    timeout: float | None = None,
    cancellation: CancellationToken | None = None,
) -> EvaluationRun:
    """Give each case to `target`, score the response, and store each result as it finishes.

    Args:
        cases: The cases, or a file for `load_cases`.
        target: The application, sync or async. If it raises or passes `timeout` seconds, that case is errored.
        evaluators: Evaluators or plain functions.
        name: The run's name. Without one, the run is new.
        store: The folder for results and the judge's cache. None keeps nothing.
        repeats: How often each case is tried.
        concurrency: How many are under way at once. With 1, a sync target runs on the calling thread.
        resume: Keep the stored results of this name, apart from those that errored or whose case, evaluators or
            judge have changed.
        executor: Where to call the target, such as a process pool. Scoring and storing stay here.
    """
    options = dict(locals())
    return run_sync(aevaluate(**options), lend_thread=concurrency == 1)


async def aevaluate(
    cases: Cases,
    target: Target,
    evaluators: Evaluators,
    *,
    name: str | None = None,
    store: StorePath | None = DEFAULT_STORE,
    judge: Judge | None = None,
    repeats: int = 1,
    concurrency: int = 16,
    resume: bool = False,
    executor: Executor | None = None,
    timeout: float | None = None,
    cancellation: CancellationToken | None = None,
) -> EvaluationRun:
    """`evaluate`, from async code."""
    if not callable(target):
        raise TypeError(f"The target must be a function that takes a case, not {target!r:.80}.")
    if not isinstance(repeats, int) or repeats < 1:
        raise ValueError(f"repeats must be a whole number from 1, not {repeats!r}.")
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout!r}.")
    if executor is not None and hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor()
    evaluator = CompositeEvaluator(evaluators)
    checked = await run_in_thread(_checked, cases)
    with closing(await run_in_thread(Ledger, store, name, resume)) as ledger:
        workers = Workers(ledger, evaluator, judge, concurrency, cancellation)
        with fingerprinted(evaluator, judge) as scoring:
            jobs = ledger.plan(((case, range(repeats)) for case in checked), scoring)
            await workers.call(jobs, Caller(target, timeout), executor)
    return _finished(ledger, jobs)


_SAME_STORE: Any = object()


def rescore(
    run: EvaluationRun,
    evaluators: Evaluators,
    *,
    name: str | None = None,
    store: StorePath | None = _SAME_STORE,
    judge: Judge | None = None,
    concurrency: int = 16,
    resume: bool = False,
) -> EvaluationRun:
    """Score a run's responses with other evaluators, as a new run in the same store. The target isn't called."""
    options = dict(locals())
    return run_sync(arescore(**options), lend_thread=concurrency == 1)


async def arescore(
    run: EvaluationRun,
    evaluators: Evaluators,
    *,
    name: str | None = None,
    store: StorePath | None = _SAME_STORE,
    judge: Judge | None = None,
    concurrency: int = 16,
    resume: bool = False,
) -> EvaluationRun:
    """`rescore`, from async code."""
    evaluator = CompositeEvaluator(evaluators)
    earlier: dict[str, dict[int, CaseResult]] = {}
    for result in run.results:
        earlier.setdefault(result.name, {})[result.repeat] = result

    def is_of_this_response(scored: CaseResult) -> bool:
        # The run may have been resumed, or made anew under its name, since it was last scored.
        source = earlier[scored.name][scored.repeat]
        return not source.error and _as_stored(source) == _as_stored(scored)

    async def respond(job: Job) -> CaseResult:
        return replace(earlier[job.case.name][job.repeat], started=datetime.now(UTC), metrics={})

    with closing(await run_in_thread(Ledger, run.store if store is _SAME_STORE else store, name, resume)) as ledger:
        workers = Workers(ledger, evaluator, judge, concurrency)
        work = ((next(iter(repeats.values())).case, repeats) for repeats in earlier.values())
        with fingerprinted(evaluator, judge, run.name) as scoring:
            jobs = ledger.plan(work, scoring, stands=is_of_this_response)
            await workers.score(jobs, respond)
    return _finished(ledger, jobs)


def _as_stored(result: CaseResult) -> str | None:
    return result.response.to_json() if result.response else None


def _checked(cases: Cases) -> list[Case]:
    if isinstance(cases, str | os.PathLike):
        return load_cases(cases)
    listed = [cases] if isinstance(cases, Case) else list(cases)
    if not listed:
        raise DatasetError("There are no cases, so nothing would be checked.")
    for case in listed:
        if not isinstance(case, Case):
            raise TypeError(f"Each case must be a Case(name, messages), not {case!r:.80}.")
    name, count = Counter([case.name for case in listed]).most_common(1)[0]
    if count > 1:
        raise DatasetError(f"Duplicate case name: {count} cases are named {name!r}.")
    return listed


def _finished(ledger: Ledger, jobs: list[Job]) -> EvaluationRun:
    results = [job.result for job in jobs if job.result is not None]
    return EvaluationRun(ledger.name, results, ledger.store.path if ledger.store else None)
