#!/usr/bin/env python3
"""Times every way of calling omp, on sessions of several sizes. Each run is checked.

interfaces.py             a tiny session, then 10 MB, 100 MB and 1 GB; from the project's root
interfaces.py 0 10        these sizes, in MB

A figure is the time from exec to exit and the peak memory. A quick command runs five times, and
its best time counts. The sessions grow in a window of 200,000 tokens, so they are compacted often.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

sys.dont_write_bytecode = True
from agents import Agent, shell_call
from model_server import ModelServer, Reply, Request, Text
from race import END, Terminal, check, markdown, populate, run, stage

Rows = Iterator[tuple[str, str]]
Json = dict[str, Any]
Dialogue = Callable[["Popen[bytes]"], None]
MODEL = ("--model", "bench/scripted")
STEP_BYTES = 208_000
STEPS_A_TURN = 12


def grow(agent: Agent, server: ModelServer, megabytes: int) -> None:
    """Turns of 12 steps, each with 8 KB of prose and ten commands that print 20 KB."""
    agent.write(".omp/models.yml", agent.models(window=200_000))
    steps = 0

    def respond(request: Request) -> Reply:
        nonlocal steps
        if not request.tools:
            return [Text(markdown(2000), chunk=400)]
        steps += 1
        if steps % (STEPS_A_TURN + 1) == 0 or not megabytes:
            return [Text(END, chunk=99)]
        commands = (f"seq -f 'row %05g of call {steps:06}.{n} in the session' 500" for n in range(10))
        return [Text(markdown(8000), chunk=400), *(shell_call(request, it) for it in commands)]

    server.respond = respond
    for turn in range(max(1, megabytes * 1_000_000 // (STEP_BYTES * STEPS_A_TURN))):
        run(agent, server, resume=turn > 0)
    server.respond = lambda request: [Text(END if request.tools else "Notes", chunk=99)]


def once(agent: Agent, arguments: tuple[str, ...], then: str | Dialogue) -> tuple[float, float]:
    """`then` talks to the program, or is what the start or the end of its output must hold."""
    with tempfile.NamedTemporaryFile("r") as memory, tempfile.TemporaryFile(dir="/var/tmp") as out:
        command = ["/usr/bin/time", "-f", "%M", "-o", memory.name, *agent.program, *arguments]
        stdin, stdout = (PIPE, PIPE) if callable(then) else (DEVNULL, out)
        start = time.monotonic()
        with Popen(command, stdin=stdin, stdout=stdout, cwd=agent.project, env=agent.env) as omp:
            if callable(then):
                then(omp)
                omp.communicate()
        wall = time.monotonic() - start
        check(omp.returncode == 0, f"{arguments} ended with {omp.returncode}")
        if not callable(then):
            tail = max(0, os.fstat(out.fileno()).st_size - 100_000)
            shown = b"".join(os.pread(out.fileno(), 100_000, at) for at in (0, tail))
            check(then.encode() in shown, f"{arguments} did not print {then!r}")
        return wall * 1000, int(memory.read().split()[-1]) / 1024


def timed(agent: Agent, *arguments: str, then: str | Dialogue, repeat: bool = True) -> str:
    runs = [once(agent, arguments, then)]
    if repeat and runs[0][0] < 500:
        runs += [once(agent, arguments, then) for _ in range(4)]
    wall, memory = min(runs)
    return f"{wall:,.0f} ms, {memory:,.0f} MiB"


def exchange(omp: Popen[bytes], line: Json, until: bytes) -> bytes:
    assert omp.stdin and omp.stdout
    omp.stdin.write(json.dumps(line).encode() + b"\n")
    omp.stdin.flush()
    answer = next((answer for answer in omp.stdout if until in answer[:200]), b"")
    check(bool(answer), f"no answer to {line}")
    return answer


def over_rpc(omp: Popen[bytes]) -> None:
    ended = exchange(omp, {"type": "prompt", "text": "go"}, b'"turn_ended"')
    check(b'"done"' in ended, "the turn failed")


def over_acp(agent: Agent, session: str) -> Dialogue:
    requests = {
        "initialize": {"protocolVersion": 1},
        "session/load": {"sessionId": session, "cwd": str(agent.project), "mcpServers": []},
        "session/prompt": {"sessionId": session, "prompt": [{"type": "text", "text": "go"}]},
    }

    def talk(omp: Popen[bytes]) -> None:
        for method, params in requests.items():
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            answer = exchange(omp, request, f'"id":"{method}"'.encode())
            check("result" in json.loads(answer), f"{method} failed: {answer!r}")

    return talk


@contextmanager
def drawn(agent: Agent, *arguments: str) -> Iterator[str]:
    """Until the session's last reply is on the screen."""
    start = time.monotonic()
    with Terminal(agent, [*agent.program, *arguments]) as terminal:
        check(terminal.pump(600, lambda: terminal.shows(END)), "the last reply was never drawn")
        yield f"{(time.monotonic() - start) * 1000:,.0f} ms, {terminal.usage()[1]:,.0f} MiB"


def output(agent: Agent, *arguments: str) -> Iterator[Json]:
    command = [*agent.program, *arguments]
    with Popen(command, cwd=agent.project, env=agent.env, stdout=PIPE) as omp:
        assert omp.stdout
        yield from map(json.loads, omp.stdout)


def disk(agent: Agent) -> str:
    """The blocks of the last session's folder, caches too, beside 3x its content plus 200 bytes an event."""
    folder = max((agent.home / ".omp/sessions").iterdir())
    content = events = 0
    for event in output(agent, "replay", "--events"):
        said = (event.get(field) for field in ("text", "arguments", "system"))
        texts = (*said, event.get("message", {}), event.get("tools"))
        content += sum(len(it if isinstance(it, str) else json.dumps(it)) for it in texts if it)
        events += 1
    used = sum(path.lstat().st_blocks * 512 for path in (folder, *folder.rglob("*")))
    return f"{used / 1e6:,.2f} of {(3 * content + 200 * events) / 1e6:,.2f} MB"


def on_a_session(agent: Agent, server: ModelServer, megabytes: int) -> Rows:
    populate(agent)
    grow(agent, server, megabytes)
    [folder] = (agent.home / ".omp/sessions").iterdir()
    yield "On disk, of what is allowed", disk(agent)
    yield "`sessions search`, first", timed(agent, "sessions", "search", END, then=END, repeat=False)
    yield "`sessions search`, again", timed(agent, "sessions", "search", END, then=END)
    yield "`sessions`", timed(agent, "sessions", then=folder.name[:8])
    yield "`stats`", timed(agent, "stats", then="scripted")
    yield "`replay`, plain", timed(agent, "replay", then=END)
    yield "`replay --events`", timed(agent, "replay", "--events", then="turn_ended")
    yield "`replay --state`", timed(agent, "replay", "--state", then='"entries"')
    yield "`replay --request 1`", timed(agent, "replay", "--request", "1", then="messages")
    yield "`replay --verify`", timed(agent, "replay", "--verify", then="ok: ")
    for form in ("hindsight", "markdown", "html", "jsonl"):
        yield f"`export --format {form}`", timed(agent, "export", "--format", form, then=END)
    with drawn(agent, "replay") as figure:
        yield "`replay`, the scrubber", figure
    with drawn(agent, "--continue") as figure:
        yield "`--continue`, the terminal", figure
    yield "`--continue -p`", timed(agent, "-c", "-p", "go", then=END)
    yield "`--continue --mode json`", timed(agent, "-c", "--mode", "json", "go", then=END)
    yield "`--continue --mode rpc`", timed(agent, "-c", "--mode", "rpc", then=over_rpc)
    yield "`acp`: load and prompt", timed(agent, "acp", *MODEL, then=over_acp(agent, folder.name))
    yield "`fork`", timed(agent, "fork", folder.name, then="-", repeat=False)
    copy = str(agent.home / "copy.jsonl")
    once(agent, ("export", folder.name, "--format", "jsonl", "-o", copy), "")
    removal = timed(agent, "sessions", "rm", "--yes", folder.name, then="", repeat=False)
    check(not folder.exists(), "the session was not removed")
    yield "`sessions rm`", removal
    yield "`import`", timed(agent, "import", copy, then="-", repeat=False)
    yield "`gc`", timed(agent, "gc", "--yes", then="")


def on_no_session(agent: Agent) -> Rows:
    (agent.project / "cells").write_text('*** Cell py:"sum"\nprint(20 + 22)\n')
    for arguments, expected in (
        ("--version", "omp"),
        ("--help", "Usage"),
        ("config list", "compaction"),
        ("config set retry.maxRetries 4", ""),
        ("models --all", "anthropic"),
        ("mcp list", ""),
        ("memory status", ""),
        ("trust show", ""),
        ("completions bash", "complete"),
        ("eval --dry-run cells", "print"),
        ("eval cells", "42"),
    ):
        yield f"`{arguments}`", timed(agent, *arguments.split(), then=expected)


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [0, 10, 100, 1000]
    table: dict[str, list[str]] = {}
    for size in sizes:
        with stage("ours") as (agent, server):
            for name, figure in on_a_session(agent, server, size):
                table.setdefault(name, []).append(figure)
    print("| Work | " + " | ".join(f"{size:,} MB" if size else "Tiny" for size in sizes) + " |")
    for name, figures in table.items():
        print(f"| {name} | {' | '.join(figures)} |")
    with stage("ours") as (agent, _):
        for name, figure in on_no_session(agent):
            print(f"| {name} | {figure} |")
