"""The helpers that every cell has."""

from __future__ import annotations

import os

from .channel import counted, status
from .display import display
from .execution import namespace
from .imports import standard_library
from .tool import ToolError, tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    Path = str | os.PathLike[str]


def read(path: Path, offset: int = 1, limit: int | None = None) -> str:
    """A file's text, from line `offset` and for at most `limit` lines."""
    text = "".join(_lines(path)[max(offset, 1) - 1 :][:limit])
    status("read", f"{path}, {_size(text)}")
    return text


def write(path: Path, text: str) -> None:
    """Replace a file's text, making its folders."""
    save("write", path, text, "wb")


def append(path: Path, text: str) -> None:
    """Add to the end of a file, making it and its folders."""
    save("append", path, text, "ab")


def tree(path: Path = ".", max_depth: int = 3, show_hidden: bool = False) -> str:
    """A folder's files as an indented list, folders first."""

    def walk(folder: str, depth: int) -> Iterator[str]:
        entries = [entry for entry in os.scandir(folder) if show_hidden or entry.name[0] != "."]
        for entry in sorted(entries, key=lambda entry: (not entry.is_dir(), entry.name)):
            yield "  " * depth + entry.name + "/" * entry.is_dir()
            may_enter = entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK)
            if may_enter and depth < max_depth:
                yield from walk(entry.path, depth + 1)

    lines = list(walk(os.path.expanduser(path), 1))
    status("tree", f"{path}, {counted(len(lines), 'entry', 'entries')}")
    return "\n".join([os.path.join(path, ""), *lines])


def diff(a: Path, b: Path) -> str:
    """The unified diff of two files, which is empty if they are the same."""
    with standard_library:
        from difflib import unified_diff

    lines = unified_diff(_lines(a), _lines(b), str(a), str(b))
    unended = "\n\\ No newline at end of file\n"
    text = "".join(line if line.endswith("\n") else line + unended for line in lines)
    status("diff", f"{a} and {b} {'differ' if text else 'are identical'}")
    return text


def env(key: str | None = None, value: object = None) -> dict[str, str] | str | None:
    """All variables, or one, which is first set if there is a `value`."""
    status("env", key or counted(len(os.environ), "variable", "variables"))
    if key is None:
        return dict(sorted(os.environ.items()))
    if value is not None:
        os.environ[key] = str(value)
    return os.environ.get(key)


def sort(text: str, reverse: bool = False, unique: bool = False) -> str:
    """The lines in order."""
    lines = text.splitlines()
    return "\n".join(sorted(set(lines) if unique else lines, reverse=reverse))


def uniq(text: str, count: bool = False) -> str | list[tuple[int, str]]:
    """The lines less adjacent repeats, or with `count` a list of (count, line)."""
    from itertools import groupby

    runs = [(len(list(run)), line) for line, run in groupby(text.splitlines())]
    return runs if count else "\n".join(line for _, line in runs)


def counter(
    items: Iterable[object], limit: int | None = None, reverse: bool = True
) -> list[tuple[int, object]]:
    """(count, item) for each distinct item, or line of a text, commonest first."""
    with standard_library:
        from collections import Counter

    counts = Counter(items.splitlines() if isinstance(items, str) else items)
    pairs = [(count, item) for item, count in counts.items()]
    return sorted(pairs, key=lambda pair: pair[0], reverse=reverse)[:limit]


def output(*ids: int | str, offset: int = 1, limit: int | None = None) -> str | list[str]:
    """The text of an artifact, such as a subagent's report. With several ids, a list."""
    wholes = [str(tool["omp.output"](id=str(name))) for name in ids]
    texts = ["".join(whole.splitlines(True)[max(offset, 1) - 1 :][:limit]) for whole in wholes]
    status("output", f"{', '.join(map(str, ids))}, {_size(*texts)}")
    return texts[0] if len(texts) == 1 else texts


def save(op: str, path: Path, text: str, mode: str) -> None:
    # Encoded first, so that text that cannot be written does not cost the file its contents.
    data, target = text.encode(), os.path.expanduser(path)
    os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
    with open(target, mode) as file:
        file.write(data)
    status(op, f"{path}, {_size(text)}")


def _size(*texts: str) -> str:
    return counted(sum(map(len, texts)), "character", "characters")


def _lines(path: Path) -> list[str]:
    with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
        return file.readlines()


_FUNCTIONS = (display, read, write, append, tree, diff, env, sort, uniq, counter, output, ToolError)
NAMES: dict[str, object] = {"tool": tool, **{helper.__name__: helper for helper in _FUNCTIONS}}


def install() -> None:
    namespace.update(NAMES)
