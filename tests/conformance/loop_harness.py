"""Chat, Responses and Anthropic, as members of the conformance suite."""

import json

from apis import APIS, MODES
from toolbind import FunctionResultContent


class LoopHarness:
    def __init__(self, api, mode):
        self.api, self.mode = api, mode
        self.name = f"{api.name}-{mode}"
        self.is_async = mode.startswith("a")

    async def definitions(self, tools):
        return self.api.functions(self.api.module.definitions(tools, strict=False))

    async def call(self, tools, name, arguments):
        client = self.api.scripted([(name, arguments), "Done."], self.mode)
        run = await self.api.go(self.mode, client, tools)
        results = [c for message in run.transcript for c in message.contents if isinstance(c, FunctionResultContent)]
        return (results[0] if results else None), json.dumps(client.requests)


HARNESSES = [LoopHarness(api, mode) for api in APIS for mode in MODES]
