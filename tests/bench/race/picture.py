#!/usr/bin/env python3
"""Makes the README's picture: runs omp in tmux against a scripted model, and prints the pane's cells as SVG.

    OMP_BIN=target/debug/omp tests/bench/race/picture.py > docs/screen.svg

Only the model's words are scripted. The tools really run, and omp draws every cell.
"""

from __future__ import annotations

import sys

sys.dont_write_bytecode = True

import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

from agents import Ours
from model_server import Call, ModelServer, Reply, Request, Text, Thinking

COLUMNS, ROWS = 92, 50
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 16
INK, PAPER = "#d8dce3", "#16181d"
PALETTE = {31: "#f2777a", 32: "#8fd18a", 33: "#e6c07b", 34: "#7db4f5", 35: "#cf9bf0", 36: "#6fcbd6"}
FONTS = "DejaVu Sans Mono,Menlo,Consolas,monospace"

PROMPT = "A cent goes missing when we split a bill. Find out why, and fix it."
FAULT = "    share = cents // people\n    return [share] * people\n"
FIX = "    share, rest = divmod(cents, people)\n    return [share + (i < rest) for i in range(people)]\n"
FILES = {
    "bill.py": f'def split(cents, people):\n    """Each person\'s share of a bill."""\n{FAULT}',
    "test.sh": """python3 -B - <<'END'
from bill import split
shares = split(1000, 3)
print("1000 / 3 =", shares)
if sum(shares) != 1000:
    raise SystemExit(f"the shares add up to {sum(shares)}")
END
""",
}
TEST = {"command": "sh test.sh"}
REPLIES: list[Reply] = [
    [Thinking("The test should show where the cent goes."), Call("bash", TEST), Call("read", {"path": "bill.py"})],
    [
        Text("Floor division drops the remainder."),
        Call("edit", {"path": "bill.py", "edits": [{"old_text": FAULT, "new_text": FIX}]}),
    ],
    [Call("bash", TEST)],
    [Text("**Fixed.** `split` now hands out the remainder a cent at a time, so the shares add up.")],
]


@dataclass(frozen=True)
class Style:
    ink: str = INK
    paper: str | None = None
    bold: bool = False
    dim: bool = False
    italic: bool = False

    def after(self, parameters: str) -> Style:
        """The style that follows `ESC [ parameters m`."""
        style, codes = self, (int(code or 0) for code in parameters.split(";"))
        for code in codes:
            if code == 0:
                style = Style()
            elif code in (1, 2, 3):
                style = replace(style, **{("bold", "dim", "italic")[code - 1]: True})
            elif code in PALETTE or code == 39:
                style = replace(style, ink=PALETTE.get(code, INK))
            elif code == 48 and next(codes) == 2:
                style = replace(style, paper=f"#{bytes(next(codes) for _ in range(3)).hex()}")
            elif code == 49:
                style = replace(style, paper=None)
            else:
                raise SystemExit(f"the picture has no look for the style {parameters}")
        return style


def shapes(pane: str) -> Iterator[str]:
    style = Style()
    for row, line in enumerate(pane.split("\n")):
        column, top = 0, MARGIN + row * CELL_HEIGHT
        for parameters, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            if not text:
                style = style.after(parameters)
                continue
            left = MARGIN + column * CELL_WIDTH
            # tmux leaves the erased end of a row out of a capture, so each tint is drawn to the edge, under the next.
            if style.paper:
                size = f'width="{(COLUMNS - column) * CELL_WIDTH:.1f}" height="{CELL_HEIGHT}"'
                yield f'<rect x="{left:.1f}" y="{top}" {size} fill="{style.paper}"/>'
            look = ' font-weight="bold"' * style.bold + ' opacity=".62"' * style.dim
            look += ' font-style="italic"' * style.italic
            # Each run of words is placed and fitted, since the reader's font has widths of its own.
            for words in re.finditer(r"\S+(?: \S+)*", text):
                place = f'x="{left + words.start() * CELL_WIDTH:.1f}" y="{top + 14}"'
                length = f'textLength="{len(words[0]) * CELL_WIDTH:.1f}"'
                yield f'<text {place} {length} fill="{style.ink}"{look}>{escape(words[0])}</text>'
            column += len(text)


def svg(pane: str) -> str:
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, (pane.count("\n") + 1) * CELL_HEIGHT + 2 * MARGIN
    frame = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" shape-rendering="crispEdges"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="{FONTS}" font-size="14">'
    tints_first = sorted(shapes(pane), key=lambda shape: shape.startswith("<text"))
    return "\n".join([opening, f'<rect width="100%" height="100%" fill="{PAPER}"/>', *tints_first, "</svg>"])


def capture(root: Path, url: str) -> str:
    """The pane, with its styles, once the turn has ended."""
    omp = Ours(root, url)
    omp.write(".omp/models.yml", omp.models(window=200_000))
    for name, text in FILES.items():
        (omp.project / name).write_text(text, encoding="utf-8")

    def tmux(*arguments: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(root / "tmux"), *arguments]
        return subprocess.check_output(command, env=omp.env | {"COLORTERM": "truecolor"}, cwd=omp.project, text=True)

    def until(text: str) -> None:
        deadline = time.monotonic() + 60
        while text not in (screen := tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise SystemExit(f"omp never showed {text!r}:\n{screen}")
            time.sleep(0.1)

    try:
        colours = ["set", "-g", "window-style", f"fg={INK},bg={PAPER}", ";"]
        tmux(*colours, "new", "-d", "-x", str(COLUMNS), "-y", str(ROWS), shlex.join([*omp.interactive(), PROMPT]))
        until("1 file changed")
        return tmux("capture-pane", "-peN").rstrip()
    finally:
        omp.stop()


def main() -> None:
    replies = iter(REPLIES)

    def respond(request: Request) -> Reply:
        return next(replies) if request.tools else [Text("Split the bill")]

    with tempfile.TemporaryDirectory() as root, ModelServer(respond) as server:
        print(svg(capture(Path(root), server.url)))


if __name__ == "__main__":
    main()
