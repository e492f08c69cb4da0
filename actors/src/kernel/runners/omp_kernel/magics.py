"""What `%name`, `%%name` and `!command` do."""

from __future__ import annotations

import os
import sys

from . import prelude, streams
from .channel import counted, status
from .display import show_text
from .execution import namespace, run
from .imports import standard_library

with standard_library:
    import runpy
    import shlex
    import subprocess
    import tempfile
    import time
    import timeit
    from collections.abc import Callable


class ShellLines(list[str]):
    """The value of `lines = !command`."""

    returncode = 0

    @property
    def n(self) -> str:
        return "\n".join(self)

    @property
    def s(self) -> str:
        return " ".join(self)


def shell(command: str) -> None:
    if code := subprocess.call(command, shell=True):
        show_text(f"[exit {code}]")


def shell_lines(command: str) -> ShellLines:
    lines = ShellLines()
    with subprocess.Popen(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as child:
        for line in child.stdout or ():
            print(line, end="")
            lines.append(line.removesuffix("\n"))
    lines.returncode = child.returncode
    return lines


def line_magic(name: str, rest: str) -> object:
    if name not in _LINE:
        raise NameError(f"there is no magic %{name}; there are %{', %'.join(_LINE)}")
    return _LINE[name](rest)


def cell_magic(name: str, rest: str, body: str) -> object:
    if name not in _CELL:
        raise NameError(f"there is no magic %%{name}; there are %%{', %%'.join(_CELL)}")
    return _CELL[name](rest.strip(), body)


def _path(text: str) -> str:
    return os.path.expanduser(" ".join(shlex.split(text)))


def _pip(rest: str) -> None:
    with standard_library:
        from importlib import invalidate_caches, metadata

    before = {(found.metadata["Name"], found.version) for found in metadata.distributions()}
    # With `-m` or a relative PYTHONPATH, a `pip.py` in the working folder would run instead.
    absolute = filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(absolute)}
    start = "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    start += "runpy.run_module('pip', run_name='__main__', alter_sys=True)"
    code = subprocess.call([sys.executable, "-c", start, *shlex.split(rest)], env=variables)
    invalidate_caches()
    fresh = {
        file.parts[0].partition(".")[0]
        for found in metadata.distributions()
        if (found.metadata["Name"], found.version) not in before
        for file in found.files or ()
    }
    for module in [name for name in sys.modules if name.partition(".")[0] in fresh]:
        del sys.modules[module]
    if code:
        raise RuntimeError(f"pip exited with {code}")
    status("pip", rest)


def _cd(rest: str) -> str:
    os.chdir(_path(rest or "~"))
    return _where("cd")


def _where(op: str) -> str:
    status(op, os.getcwd())
    return os.getcwd()


def _ls(rest: str) -> list[str]:
    names = sorted(os.listdir(_path(rest) or "."))
    status("ls", f"{rest or '.'}, {counted(len(names), 'entry', 'entries')}")
    return names


def _env(rest: str) -> object:
    key, equals, value = rest.partition("=")
    if not equals or len(key.split()) > 1:
        return prelude.env(*rest.split(maxsplit=1))
    return prelude.env(key.strip(), value.strip())


def _time(source: str) -> object:
    start = time.perf_counter()
    value = run(source, "time")
    _report("time", f"Wall time: {_duration(time.perf_counter() - start)}")
    return value


def _timeit(source: str, setup: str = "") -> None:
    timer = timeit.Timer(source, setup or "pass", globals=namespace)
    loops, first = timer.autorange()
    best = min([first, *timer.repeat(2, loops)])
    _report("timeit", f"{loops} loops, best of 3: {_duration(best / loops)} per loop")


def _report(op: str, text: str) -> None:
    show_text(text)
    status(op, text)


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e9:.1f} ns"


def _variables() -> list[str]:
    helpers = {name for name, helper in prelude.NAMES.items() if namespace.get(name) is helper}
    return sorted(name for name in namespace.keys() - helpers if not name.startswith("_"))


def _reset(_: str) -> None:
    for name in [name for name in namespace if not name.startswith("__")]:
        del namespace[name]
    prelude.install()
    status("reset", "all variables cleared")


def _load(rest: str) -> object:
    source = prelude.read(_path(rest))
    show_text(source)
    return run(source, rest)


def _run(rest: str) -> None:
    """As `python FILE`, so the script's folder is searched, and `sys.exit(0)` is no failure."""
    script, *arguments = shlex.split(rest) or [""]
    script = os.path.abspath(os.path.expanduser(script))
    argv, sys.argv = sys.argv, [script, *arguments]
    sys.path.insert(0, os.path.dirname(script))
    try:
        defined = runpy.run_path(script, run_name="__main__")
        namespace.update({name: value for name, value in defined.items() if name[:2] != "__"})
    except SystemExit as exit:
        if exit.code:
            raise
    finally:
        sys.argv = argv
        sys.path.remove(os.path.dirname(script))


def _script(shell: str) -> Callable[[str, str], int]:
    return lambda rest, body: subprocess.call([shell, "-c", body, shell, *shlex.split(rest)])


def _capture(name: str, body: str) -> str | None:
    """By descriptor, so children and C code are captured too."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        try:
            for descriptor in saved:
                os.dup2(file.fileno(), descriptor)
            run(body, "capture")
        finally:
            streams.flush()
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)
            file.seek(0)
            text = file.read()
            if name:
                namespace[name] = text
    return None if name else text


def _writefile(rest: str, body: str) -> None:
    prelude.save("writefile", _path(rest), body.removesuffix("\n") + "\n", "wb")


_LINE: dict[str, Callable[[str], object]] = {
    "pip": _pip,
    "cd": _cd,
    "pwd": lambda _: _where("pwd"),
    "ls": _ls,
    "env": _env,
    "set_env": _env,
    "time": _time,
    "timeit": _timeit,
    "who": lambda _: _variables(),
    "whos": lambda _: [(name, type(namespace[name]).__name__) for name in _variables()],
    "reset": _reset,
    "load": _load,
    "run": _run,
    # Notebooks begin with it, and figures are always inline here.
    "matplotlib": lambda _: None,
}

_CELL: dict[str, Callable[[str, str], object]] = {
    "bash": _script("bash"),
    "sh": _script("sh"),
    "time": lambda _, body: _time(body),
    "timeit": lambda setup, body: _timeit(body, setup),
    "capture": _capture,
    "writefile": _writefile,
}
