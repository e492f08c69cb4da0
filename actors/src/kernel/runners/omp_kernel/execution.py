"""Running source in the user's namespace, which is a real `__main__` so that pickle finds it."""

from __future__ import annotations

import _ast
import os
import sys

from .imports import after_import, standard_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Coroutine
    from types import CodeType
    from typing import Any

_CO_COROUTINE = 0x80

main = type(sys)("__main__")
namespace: dict[str, Any] = vars(main)

_sources: dict[str, tuple[int, None, list[str], str]] = {}
_loops: list[AbstractEventLoop] = []


def install() -> None:
    sys.modules["__main__"] = main
    sys.argv[:] = [""]
    sys.path[0] = ""
    # omp held back the relative entries, which could have hidden a module that the runner needs.
    if whole := os.environ.pop("OMP_PYTHONPATH", ""):
        os.environ["PYTHONPATH"] = whole
        entries = [os.path.abspath(entry) for entry in whole.split(os.pathsep)]
        sys.path[1:] = entries + [entry for entry in sys.path[1:] if entry not in entries]
    after_import("linecache", lambda module: getattr(module, "cache", {}).update(_sources))


def run(source: str, label: str = "cell") -> object:
    """Gives the value of the last statement, if that is an expression."""
    name = f"<{label} {len(_sources) + 1}>"
    _remember(name, source)
    tree = _parse(source, name)
    last = tree.body[-1] if tree.body else None
    parts: list[tuple[Any, str]] = [(tree, "exec")]
    if isinstance(last, _ast.Expr):
        tree.body.pop()
        parts.append((_ast.Expression(last.value), "eval"))
    flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    codes = [compile(part, name, mode, flags, dont_inherit=True) for part, mode in parts]
    if any(code.co_flags & _CO_COROUTINE for code in codes):
        return _wait_for(_run_in_loop(codes))
    value = None
    for code in codes:
        value = eval(code, namespace)
    return value


async def _run_in_loop(codes: list[CodeType]) -> object:
    """The part that awaits nothing needs the loop too, to create tasks."""
    for code in codes:
        value = eval(code, namespace)
        if code.co_flags & _CO_COROUTINE:
            value = await value
    return value


def _remember(name: str, source: str) -> None:
    """Tracebacks and `inspect.getsource` look for a cell's lines in `linecache`."""
    _sources[name] = (len(source), None, [line + "\n" for line in source.split("\n")], name)
    getattr(sys.modules.get("linecache"), "cache", {})[name] = _sources[name]


def _parse(source: str, name: str) -> _ast.Module:
    def parse(text: str) -> _ast.Module:
        flags = _ast.PyCF_ONLY_AST | _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        tree: _ast.Module = compile(text, name, "exec", flags, dont_inherit=True)
        return tree

    try:
        return parse(source)
    except SyntaxError:
        # Valid Python has no magics, so only now is it worth looking for them.
        with standard_library:
            from .rewrite import without_magics
    return parse(without_magics(source))


def _wait_for(coroutine: Coroutine[object, object, object]) -> object:
    """One loop serves all cells, so tasks and connections last. Other cells may `asyncio.run`."""
    with standard_library:
        import asyncio

    if not _loops or _loops[0].is_closed():
        _loops[:] = [asyncio.new_event_loop()]
    loop = _loops[0]
    asyncio.set_event_loop(loop)
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        # An interrupted cell must not wake up during a later one.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))
