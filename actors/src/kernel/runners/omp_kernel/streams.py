"""The standard streams of a cell."""

from __future__ import annotations

import os
import sys
from io import FileIO, TextIOWrapper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class WholeWrites(FileIO):
    """Under `-u`, Python drops what one `write` did not take. That happens after a signal, and
    when a child such as Node.js has made the pipe, which it shares, non-blocking."""

    def write(self, data: ReadableBuffer, /) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            written = super().write(rest)
            if not written:
                os.set_blocking(self.fileno(), True)
            rest = rest[written or 0 :]
        return len(whole)


def install() -> None:
    sys.stdout, sys.stderr = _writer(1), _writer(2)


def reopen() -> None:
    """`exit()` closes stdin, and a careless `with` closes the others."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(getattr(sys, name), "closed", False):
            setattr(sys, name, _writer(descriptor) if descriptor else open(0, closefd=False))


def flush() -> None:
    """Ours are unbuffered, but a cell may have put its own streams in their place."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:
            continue


def _writer(descriptor: int) -> TextIOWrapper:
    raw = WholeWrites(descriptor, "w", closefd=False)
    return TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
