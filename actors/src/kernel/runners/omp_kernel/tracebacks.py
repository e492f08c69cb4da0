"""An exception as the user should see it."""

from __future__ import annotations

import os
from itertools import dropwhile
from traceback import StackSummary, TracebackException

_KERNEL = os.path.dirname(__file__)


def describe(error: BaseException) -> str:
    report = TracebackException.from_exception(error)
    # The event loop's frames come between ours and the cell's.
    report.stack[:] = dropwhile(lambda frame: not frame.filename.startswith("<"), report.stack)
    _hide_kernel(report)
    return "".join(report.format())


def _hide_kernel(report: TracebackException) -> None:
    frames = [frame for frame in report.stack if not frame.filename.startswith(_KERNEL)]
    report.stack = StackSummary.from_list(frames)
    members = getattr(report, "exceptions", None) or []
    for linked in filter(None, [report.__cause__, report.__context__, *members]):
        _hide_kernel(linked)
