"""The stored format: one result as one line of JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from toolbind import ChatResponse
from toolbind.kit import dump_json

from .._data.cases import Case
from .._data.contexts import ContextLoader
from .._data.metrics import Metric
from .._data.results import CaseResult

FORMAT_VERSION = 1


@dataclass(slots=True)
class Record:
    """A result, with what the store needs to know of it."""

    result: CaseResult
    index: int
    """The case's place in its dataset."""
    fingerprint: str
    """A digest of the case, the evaluators and the judge."""
    revision: int = 0
    """Higher for a later try at the case. Clocks can't say which is later, because machines disagree."""


def encode(run: str, record: Record, case_json: str) -> bytes:
    """`case_json` is the case as it was before the target saw it, and as it was fingerprinted."""
    result = record.result
    fields = {
        "format_version": FORMAT_VERSION,
        "run": run,
        "index": record.index,
        "repeat": result.repeat,
        "revision": record.revision,
        "fingerprint": record.fingerprint,
        "started": result.started,
        "latency": result.latency,
        "status": result.status,
        "error": result.error,
        "finish_reason": result.finish_reason,
        "response": result.response and result.response.to_dict(),
        "metrics": [metric.to_dict() for metric in result.metrics.values()],
    }
    return f'{dump_json(fields)[:-1]},"case":{case_json}}}\n'.encode()


def decode(line: bytes, load: ContextLoader) -> tuple[str, Record]:
    """The run's name and the record. Raises `ValueError` with the cause, and `json`'s own if it isn't JSON."""
    data = json.loads(line.decode("utf-8-sig"))
    try:
        if data["format_version"] != FORMAT_VERSION:
            raise ValueError(
                f"it has format version {data['format_version']!r}, and this toolbind-eval reads up to "
                f"{FORMAT_VERSION}. Upgrade toolbind-eval"
            )
        record = Record(_result(data, load), int(data["index"]), data["fingerprint"], int(data["revision"]))
        return str(data["run"]), record
    except KeyError as error:
        raise ValueError(f"{error} is missing or unknown") from error
    except (TypeError, AttributeError) as error:
        raise ValueError(f"it is not a stored result ({error})") from error


def _result(data: dict[str, Any], load: ContextLoader) -> CaseResult:
    return CaseResult(
        Case.from_dict(data["case"], load),
        int(data["repeat"]),
        datetime.fromisoformat(data["started"]),
        float(data["latency"]),
        data["response"] and ChatResponse.from_dict(data["response"]),
        data["finish_reason"],
        data["error"],
        {metric["name"]: Metric.from_dict(metric, load) for metric in data["metrics"]},
    )
