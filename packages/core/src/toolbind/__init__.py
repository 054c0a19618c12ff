"""Write a tool once, as a typed function, and use it from OpenAI, LangChain, Anthropic and MCP."""

from ._data.cancellation import CancellationToken
from ._data.content import (
    AIContent,
    DataContent,
    ErrorContent,
    FunctionCallContent,
    FunctionResultContent,
    TextContent,
    UnknownContent,
    UriContent,
)
from ._data.declaration import AIFunctionDeclaration
from ._data.errors import (
    ApprovalRequired,
    ArgumentError,
    BindingError,
    DefinitionError,
    OperationCancelled,
    ResultError,
    RunError,
    ToolbindError,
    ToolError,
    ToolTimeout,
)
from ._data.evaluation_context import EvaluationContext
from ._data.messages import ChatMessage, ChatResponse, Usage
from ._data.run import ApprovalRequest, Run

__all__ = [
    "AIContent",
    "AIFunctionDeclaration",
    "ApprovalRequest",
    "ApprovalRequired",
    "ArgumentError",
    "BindingError",
    "CancellationToken",
    "ChatMessage",
    "ChatResponse",
    "DataContent",
    "DefinitionError",
    "ErrorContent",
    "EvaluationContext",
    "FunctionCallContent",
    "FunctionResultContent",
    "OperationCancelled",
    "ResultError",
    "Run",
    "RunError",
    "TextContent",
    "ToolError",
    "ToolTimeout",
    "ToolbindError",
    "UnknownContent",
    "UriContent",
    "Usage",
]
