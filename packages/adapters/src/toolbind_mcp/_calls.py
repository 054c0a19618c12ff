"""A call under way. It has a task of its own, so that it can outlive the request that began it.

In the current protocol, a server that has a question ends the request, and the client sends it again with the answer.
The call waits in between, so the values that run are the very ones that were shown, even those of a default factory.
"""

import asyncio
import logging
import secrets
from typing import Any

from toolbind import ApprovalRequest, CancellationToken, FunctionCallContent, FunctionResultContent, Toolset
from toolbind.kit import adapt

_SECONDS_TO_ANSWER = 600
_MOST_WAITING = 1000
_INTERRUPTED = "The tool was interrupted. It may have taken effect, so check before you repeat the call."

_tasks: set[asyncio.Task[Any]] = set()  # the event loop holds its tasks only weakly


class Call:
    def __init__(self, toolset: Toolset, call: FunctionCallContent) -> None:
        self.content = call
        self.loop = asyncio.get_running_loop()
        self._token = CancellationToken()
        self._request: asyncio.Future[ApprovalRequest | None] = self.loop.create_future()
        self._decision: asyncio.Future[bool] = self.loop.create_future()
        self._task = self.loop.create_task(self._run(adapt(toolset, approve=self._ask)))
        _tasks.add(self._task)

    async def _run(self, toolset: Toolset) -> FunctionResultContent | Exception:
        """A failure is returned, since after a cancellation nobody reads it, and asyncio would complain."""
        try:
            return (await toolset.acall([self.content], cancellation=self._token))[0]
        except asyncio.CancelledError:  # the tool's own. Raised in the handler, it would leave the client no reply.
            return FunctionResultContent(self.content.call_id, _INTERRUPTED, is_error=True)
        except SystemExit:  # as from argparse. It would end the server, and every other client's calls with it.
            logging.getLogger("toolbind").exception("The tool %r tried to end the process", self.content.name)
            return FunctionResultContent(self.content.call_id, _INTERRUPTED, is_error=True)
        except Exception as error:
            return error
        finally:
            _tasks.discard(self._task)
            self._announce(None)

    def _ask(self, request: ApprovalRequest) -> asyncio.Future[bool]:
        self._announce(request)
        return self._decision

    def _announce(self, request: ApprovalRequest | None) -> None:
        if not self._request.done():
            self._request.set_result(request)

    async def request(self) -> ApprovalRequest | None:
        """Wait until the call needs a decision, or has ended without one."""
        return await self._request

    def decide(self, is_approved: bool) -> None:
        self._decision.set_result(is_approved)

    async def result(self) -> FunctionResultContent:
        if not self._task.done():
            # Awaiting the task would pass on the SDK's cancellation, which repeats and so breaks a tool's cleanup.
            await asyncio.wait([self._task])
        if isinstance(outcome := self._task.result(), Exception):
            raise outcome
        return outcome

    def cancel(self) -> None:
        if not self.loop.is_closed():
            self._token.cancel()


class WaitingCalls:
    """Calls whose question is with a client. A ticket is good once, for the call that it was made for."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[Call, asyncio.TimerHandle]] = {}

    def hold(self, call: Call) -> str:
        if len(self._calls) >= _MOST_WAITING:
            self._drop(next(iter(self._calls)))
        ticket = secrets.token_urlsafe(24)
        self._calls[ticket] = call, call.loop.call_later(_SECONDS_TO_ANSWER, self._drop, ticket)
        return ticket

    def resume(self, ticket: str | None, again: FunctionCallContent, has_answer: bool) -> Call | None:
        """The call that waits under `ticket`, if the client has sent the same one again with its answer."""
        if ticket not in self._calls:
            return None
        call, timer = self._calls.pop(ticket)
        timer.cancel()
        is_same = (call.content.name, call.content.arguments) == (again.name, again.arguments)
        if is_same and has_answer and call.loop is asyncio.get_running_loop():
            return call
        call.cancel()
        return None

    def _drop(self, ticket: str) -> None:
        call, timer = self._calls.pop(ticket)
        timer.cancel()
        call.cancel()
