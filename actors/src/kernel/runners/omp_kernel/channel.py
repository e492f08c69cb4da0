"""The line to omp: JSON frames on private descriptors, one a line.

Output does not travel in frames. Descriptors 1 and 2 are one pipe that omp reads itself, so C code
and children are heard, a crash loses nothing, and a flood waits for its reader. A mark in that
pipe announces each frame, which gives output and frames one order.
"""

from __future__ import annotations

import os
import sys
from _json import encode_basestring, make_scanner
from _thread import allocate_lock

from . import streams
from .interrupts import interrupts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# The id of every cell. Replies carry the id of their call.
CELL = 0


class Closed(BaseException):
    """omp has closed the line."""


class _Decoding:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


class Channel:
    def __init__(self) -> None:
        self.is_forked = False
        self._mark = b"\xff" + sys.argv[1].encode() + b"\xfe"
        self._requests = os.fdopen(os.dup(0), "rb")
        self._frames = streams.WholeWrites(os.dup(1), "w")
        self._output = streams.WholeWrites(os.dup(2), "w")
        self._sending, self._reading = allocate_lock(), allocate_lock()
        self._inbox: dict[int, dict[str, Any]] = {}
        self._scan = make_scanner(_Decoding)  # type: ignore[arg-type]
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_forked", True))

    def send(self, kind: str, **fields: object) -> None:
        """A forked child sends nothing, since its frames could interleave with its parent's."""
        streams.flush()
        if self.is_forked:
            return
        frame = (_encode({"type": kind, **fields}) + "\n").encode(errors="replace")
        with interrupts, self._sending:
            self._output.write(self._mark)
            self._frames.write(frame)

    def receive(self, wanted: int) -> dict[str, Any]:
        """Any thread may wait here. One reads at a time, for all."""
        while wanted not in self._inbox:
            if self._reading.acquire(timeout=0.01):
                try:
                    if wanted not in self._inbox:
                        self._read()
                finally:
                    self._reading.release()
        return self._inbox.pop(wanted)

    def _read(self) -> None:
        if not self._requests.peek(1):
            raise Closed
        with interrupts:
            message, _ = self._scan(self._requests.readline().decode(), 0)
            self._inbox[message["id"]] = message


def _encode(fields: Mapping[str, object]) -> str:
    def value(item: object) -> str:
        if isinstance(item, dict):
            return _encode(item)
        return encode_basestring(item) if isinstance(item, str) else str(item).lower()

    return "{" + ",".join(f"{value(key)}:{value(item)}" for key, item in fields.items()) + "}"


channel = Channel()


def counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


def status(op: str, text: str) -> None:
    """A line for the screen, which the model does not see."""
    channel.send("status", op=op, text=text[:300])
