"""Tablua's own agent: a decider picks the move, a writer fills it in, and a world checks what came of it."""

from tablua.agent.loop import Turn, play
from tablua.agent.protocols import (
    Choice,
    Decider,
    Ending,
    Prompt,
    Reply,
    Result,
    ServiceError,
    Situation,
    Usage,
    Waiting,
    World,
    Writer,
    WritingError,
)

__all__ = [
    "Choice",
    "Decider",
    "Ending",
    "Prompt",
    "Reply",
    "Result",
    "ServiceError",
    "Situation",
    "Turn",
    "Usage",
    "Waiting",
    "World",
    "Writer",
    "WritingError",
    "play",
]
