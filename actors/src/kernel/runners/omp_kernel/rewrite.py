"""Turns magics into calls, only where a statement starts, and keeps every line's number."""

from __future__ import annotations

import re

_MAGICS = "__import__('omp_kernel.magics', fromlist=['*'])"

_CELL_MAGIC = re.compile(r"[ \t]*%%(\w+)[ \t]*(.*)\n?((?s:.*))")
_LINE_MAGIC = re.compile(
    r"""(?P<indent>[ \t]*)
        (?P<target>[\w.]+(?:[ \t]*,[ \t]*[\w.]+)*[ \t]*=[ \t]*)?
        (?:!|%(?P<name>[A-Za-z_]\w*))[ \t]*
        (?P<rest>(?:\\\n|.)*)""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?P<quotes>'''|\"\"\")(?s:\\.|.)*?(?:(?P=quotes)|\Z)
      | (?P<quote>['"])(?:\\(?s:.)|.)*?(?P=quote)
      | \#.* | \\\n | [][(){}\n]""",
    re.VERBOSE,
)


def without_magics(source: str) -> str:
    pieces, position = [], 0
    while position < len(source):
        if cell := _CELL_MAGIC.match(source, position):
            piece, end = f"{_MAGICS}.cell_magic{cell.groups()!r}", len(source)
        elif line := _LINE_MAGIC.match(source, position):
            piece, end = _call(line), line.end()
        else:
            end = _end_of_statement(source, position)
            piece = source[position:end]
        pieces.append(piece)
        position = end
    return "".join(pieces)


def _call(line: re.Match[str]) -> str:
    rest = line["rest"].replace("\\\n", " ").strip()
    if line["name"]:
        call = f"line_magic({line['name']!r}, {rest!r})"
    else:
        call = f"{'shell_lines' if line['target'] else 'shell'}({rest!r})"
    return f"{line['indent']}{line['target'] or ''}{_MAGICS}.{call}" + "\n" * line[0].count("\n")


def _end_of_statement(source: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(source)
