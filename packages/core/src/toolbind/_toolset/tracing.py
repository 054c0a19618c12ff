"""An OpenTelemetry span for each call, if the application has set OpenTelemetry up."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from .._data.jsonable import dump_json
from .job import Job


def configured() -> Any:
    """The `opentelemetry.trace` module, or None if spans would go nowhere."""
    trace = sys.modules.get("opentelemetry.trace")  # whoever configures it has imported it
    is_idle = trace is None or type(trace.get_tracer_provider()) in (
        trace.ProxyTracerProvider,
        trace.NoOpTracerProvider,
    )
    return None if is_idle else trace


@contextlib.contextmanager
def span(trace: Any, job: Job) -> Iterator[None]:
    call, tool = job.call, job.toolset._tools.get(job.call.name)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.call_id,
    }
    if tool and tool.description:
        attributes["gen_ai.tool.description"] = tool.description
    with_content = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() in (
        "true",
        "span_only",
        "span_and_event",
    )
    if with_content:
        text = call.arguments if isinstance(call.arguments, str) else dump_json(call.arguments)
        attributes["gen_ai.tool.call.arguments"] = text

    def mark_failed(error: BaseException | None) -> None:
        current.set_attribute("error.type", type(error).__qualname__ if error else "refused")
        current.set_status(trace.StatusCode.ERROR)

    # An exception's text may hold secrets, so only its type is recorded.
    with trace.get_tracer("toolbind").start_as_current_span(
        f"execute_tool {call.name}", attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield
        except BaseException as error:
            mark_failed(error)
            raise
        assert job.result
        if job.result.is_error:
            mark_failed(job.result.exception)
        elif with_content:
            with contextlib.suppress(ValueError):  # a framework's own result may have no JSON form
                current.set_attribute("gen_ai.tool.call.result", job.result.text)
