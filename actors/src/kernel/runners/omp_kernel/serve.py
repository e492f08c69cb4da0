"""The kernel's life: one cell after another, until omp closes the line."""

from __future__ import annotations

import os
import sys

from . import execution, prelude, streams
from .channel import CELL, Closed, channel
from .display import adapt_libraries, show, show_figures, show_text
from .imports import standard_library
from .interrupts import interrupts


def serve() -> None:
    streams.install()
    execution.install()
    prelude.install()
    adapt_libraries()
    interrupts.listen()
    channel.send("ready", version=sys.version.split()[0])
    try:
        while True:
            failed = _run_cell(channel.receive(CELL)["code"])
            if channel.is_forked:
                streams.flush()
                os._exit(failed)
            channel.send("done", failed=failed)
    except Closed:
        # Files that cells left open are flushed as their last references go.
        return


def _run_cell(code: str) -> bool:
    interrupts.listen()
    streams.reopen()
    try:
        try:
            interrupts.allowed = True
            channel.send("started")
            try:
                value = execution.run(code)
                if value is not None:
                    execution.namespace["_"] = value
                    show(value)
            finally:
                show_figures()
        finally:
            interrupts.allowed = False
    except BaseException as error:
        if channel.is_forked and isinstance(error, SystemExit):
            return bool(error.code)
        show_text(_describe(error))
        return True
    return False


def _describe(error: BaseException) -> str:
    try:
        with standard_library:
            from .tracebacks import describe

            return describe(error)
    except Exception:
        # With no memory or descriptors left, or a module of the user's in the place of ours.
        return f"{type(error).__name__}: {error}"
