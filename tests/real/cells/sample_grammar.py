"""Prints, as JSON, inputs that the grammar accepts, each with the cells that Lark finds in it."""

import json
import random
import sys

from lark import Lark, UnexpectedInput

HEADERS = [
    '*** Cell py:""',
    '*** Cell js:"a" t:2m',
    '*** Cell py:" rst t:1s isn\'t js " t:250ms rst',
    '*** Cell js:"é: \\" t:999999s',
    '*** Cell js:"\t" rst',
    "*** Cell py",
    '*** Cell py:"a" t:1h',
]
STARTS = ["", "", "", "", " ", "*", "**", "***", "** ", "****\t", "***\u00a0", "\ufeff", "```"]
WORDS = ["", "x = 1", "End", "end", "Cell", "cell py", "ABORT", "a", "Cow**", "eh", "\r", "\u2028"]
UNITS = {"ms": 1, "s": 1000, "m": 60_000}


def make_input(rng):
    def line():
        return rng.choice(HEADERS) if rng.random() < 0.3 else rng.choice(STARTS) + rng.choice(WORDS)

    lines = [rng.choice(HEADERS)] + [line() for _ in range(rng.randrange(6))]
    return "\n".join(lines) + rng.choice(["", "\n", "\n\n", "\n*** End", "\n*** End\n"])


def cells_of(tree):
    cells = []
    for token in tree.scan_values(lambda _: True):
        if token.type == "LANGUAGE":
            language = {"py": "python", "js": "js"}[token]
            cells.append(
                dict(language=language, title=None, code="", timeout_ms=30_000, reset=False)
            )
        elif token.type == "TITLE":
            cells[-1]["title"] = token.strip() or None
        elif token.type == "DURATION":
            unit = token.lstrip("0123456789")
            cells[-1]["timeout_ms"] = int(token.removesuffix(unit)) * UNITS[unit]
        elif token.type == "RESET":
            cells[-1]["reset"] = True
        elif token.type in ("CODE", "LF"):
            cells[-1]["code"] += token
    for cell in cells:
        lines = cell["code"].split("\n")[1:]
        while lines and not lines[-1].strip():
            lines.pop()
        cell["code"] = "\n".join(lines)
    return cells


def main():
    parser, rng, accepted = Lark(sys.argv[1]), random.Random(4), []
    for _ in range(3000):
        text = make_input(rng)
        try:
            accepted.append({"input": text, "cells": cells_of(parser.parse(text))})
        except UnexpectedInput:
            continue
    json.dump(accepted, sys.stdout)


main()
