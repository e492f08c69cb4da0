"""`tool.<name>(…)`: any tool of the session, through its approval gate."""

from __future__ import annotations

import os
from itertools import count

from .channel import CELL, channel
from .imports import standard_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

_MOST_ARGUMENTS = 16_000_000
_ids = count(CELL + 1)


class ToolError(Exception):
    """The tool failed, or was not allowed to run."""

    __module__ = "__main__"


class _Tools:
    """`tool.read(path="a.txt")` gives the tool's text or, with images, `{"text", "images"}`."""

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Callable[..., object]:
        return lambda arguments=(), /, **more: _call(name, dict(arguments, **more))


def _call(name: str, arguments: Mapping[str, object]) -> object:
    with standard_library:
        import json

    if channel.is_forked:
        raise ToolError("a forked process cannot call tools")
    text = json.dumps(arguments, default=os.fspath, allow_nan=False, ensure_ascii=False)
    if len(text) > _MOST_ARGUMENTS:
        raise ToolError(f"the arguments are over {_MOST_ARGUMENTS // 10**6} MB")
    call = next(_ids)
    channel.send("call", id=call, name=name, arguments=text)
    reply = channel.receive(call)
    if reply["failed"]:
        raise ToolError(reply["text"])
    return {"text": reply["text"], "images": reply["images"]} if reply["images"] else reply["text"]


tool = _Tools()
