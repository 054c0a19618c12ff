"""The support desk as a LangChain agent: who is signed in comes with each run, and a refund waits for approval.

    pip install ".[langchain]" langchain langchain-openai
    python examples/langchain_agent.py

With OPENAI_API_KEY set, it asks the model OPENAI_MODEL at OPENAI_BASE_URL. Without, the model's replies are scripted.
"""

import os
from dataclasses import dataclass
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel, FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from support_tools import open_database, support_tools
from toolbind import FunctionCallContent, FunctionResultContent
from toolbind_langchain import ApprovalMiddleware, as_tools, transcript


@dataclass
class Customer:
    user: str


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self


def choose_model() -> BaseChatModel:
    if os.environ.get("OPENAI_API_KEY"):
        from langchain_openai import ChatOpenAI

        name = os.environ.get("OPENAI_MODEL", "gpt-5-mini")
        return ChatOpenAI(model=name, base_url=os.environ.get("OPENAI_BASE_URL"))
    print("OPENAI_API_KEY is not set, so the model's replies are scripted. The tools and the agent are real.")
    return ScriptedModel(
        responses=[
            AIMessage("", tool_calls=[{"id": "call_1", "name": "get_order", "args": {"order_id": 1003}}]),
            AIMessage("Your headphones have shipped."),
            AIMessage("", tool_calls=[{"id": "call_2", "name": "refund_order", "args": {"order_id": 1001}}]),
            AIMessage("I have refunded the kettle."),
        ]
    )


def main() -> None:
    db = open_database()
    agent = create_agent(
        choose_model(),
        as_tools(support_tools(db)),
        middleware=[ApprovalMiddleware()],
        context_schema=Customer,
        checkpointer=InMemorySaver(),
    )

    for user, question in [("bob", "Look up order 1003."), ("ann", "Refund order 1001.")]:
        print(f"\n{user}: {question}")
        config: RunnableConfig = {"configurable": {"thread_id": user}}
        state = agent.invoke({"messages": [HumanMessage(question)]}, config, context=Customer(user))
        while "__interrupt__" in state:
            decisions = {}
            for request in state["__interrupt__"][0].value["requests"]:
                print(f"  paused: {request['name']} {request['arguments']} needs approval. Approving it.")
                decisions[request["id"]] = True  # a real desk would ask a person here
            state = agent.invoke(Command(resume=decisions), config, context=Customer(user))

        conversation = transcript(state)
        for content in (content for message in conversation for content in message.contents):
            if isinstance(content, FunctionCallContent):
                print(f"  call: {content.name} {content.arguments}")
            elif isinstance(content, FunctionResultContent):
                print(f"  result: {content.text}")
        print(f"assistant: {conversation[-1].text}")

    print("\nOrder 1001 in the database:", db.execute("SELECT status FROM orders WHERE id = 1001").fetchone()[0])


if __name__ == "__main__":
    main()
