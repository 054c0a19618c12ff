"""Adding an instruction to a history's system prompt."""

from ._common import Json


def starts_with_system(messages: list[Json]) -> bool:
    return bool(messages) and messages[0].get("role") in ("system", "developer")


def with_instruction(messages: list[Json], instruction: str, text_type: str) -> list[Json]:
    """The messages with `instruction` in their system message, since many chat templates take only one."""
    if not starts_with_system(messages):
        return [{"role": "system", "content": instruction}, *messages]
    content = messages[0]["content"]
    if isinstance(content, str):
        content = f"{content}\n\n{instruction}"
    else:
        content = [*content, {"type": text_type, "text": instruction}]
    return [messages[0] | {"content": content}, *messages[1:]]
