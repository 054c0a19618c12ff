"""An order assistant on SQLite, through the OpenAI SDK.

With no key it runs on a scripted model. Set OPENAI_API_KEY, and perhaps OPENAI_BASE_URL and OPENAI_MODEL, for a real
one. A question on the command line replaces the built-in ones.
"""

import os
import sys
from typing import Any

from openai import OpenAI

from support_tools import support_tools
from toolbind import ApprovalRequest, FunctionCallContent, FunctionResultContent, Run, TextContent
from toolbind_openai import chat
from toolbind_openai.testing import scripted_client

QUESTIONS = ["Where is my order 1002?", "Which of my orders have the status delivered?", "Please refund order 1001."]
SCRIPT: list[Any] = [
    ("get_order", {"order_id": 1002}),
    "Your desk lamp has shipped.",
    ("search_orders", {"status": "delivered", "user": "bob"}),  # refused: the model can't choose the customer
    ("search_orders", {"status": "delivered"}),
    "One has been delivered: order 1001, the kettle.",
    ("refund_order", {"order_id": 1001}),
    "I have refunded 39.90 for the kettle.",
]


def decide(request: ApprovalRequest) -> bool:
    question = f"  approve {request.name}({request.arguments})?"
    if sys.stdin.isatty():
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    print(f"{question} yes (there is no terminal to ask, and the shop is made up)")
    return True


def show(run: Run[Any]) -> None:
    for message in run.response.messages:
        for content in message.contents:
            match content:
                case TextContent():
                    print(f"assistant: {content.text}")
                case FunctionCallContent():
                    print(f"  call: {content.name}({content.arguments})")
                case FunctionResultContent():
                    print(f"  {'error' if content.is_error else 'result'}: {content.text}".replace("\n", "\n    "))


def main() -> None:
    client: OpenAI
    if os.environ.get("OPENAI_API_KEY"):
        client, model, questions = OpenAI(), os.environ.get("OPENAI_MODEL", "gpt-5-mini"), sys.argv[1:] or QUESTIONS
    else:
        print("OPENAI_API_KEY is not set, so the model is scripted. The SDK, the tools and the database are real.")
        client, model, questions = scripted_client(SCRIPT), "scripted", QUESTIONS

    tools = support_tools().scoped(context={"user": "ann"})
    for question in questions:
        print(f"\nuser: {question}")
        run = chat.run(client, tools, model=model, messages=[{"role": "user", "content": question}])
        show(run)
        while run.pending:
            approvals = {request.id: decide(request) for request in run.pending}
            run = chat.run(client, tools, model=model, messages=run.messages, approvals=approvals)
            show(run)


if __name__ == "__main__":
    main()
