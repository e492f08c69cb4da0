#!/usr/bin/env python3
"""Times omp alone on inputs far larger than usual, from exec to exit. Each runs once, and is checked.

large.py            all of them; from the project's root
large.py crowd      some of them

The repository is a clone of $OMP_BENCH_REPOSITORY, or else 50,000 made-up files.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

sys.dont_write_bytecode = True
from agents import Agent
from interfaces import disk
from model_server import Call, ModelServer, Reply, Request, Text
from race import END, Terminal, check, long_stream, markdown, populate, resume, run, script, stage, tool_loop

Rows = Iterator[tuple[str, str]]


def measured(agent: Agent, server: ModelServer, again: bool = False) -> str:
    wall, memory = run(agent, server, resume=again)
    return f"{wall:,.0f} ms, {memory:.0f} MiB"


def one_call(agent: Agent, server: ModelServer, call: Call, expected: str) -> str:
    def respond(request: Request) -> Reply:
        if not request.results:
            return [call]
        return [Text(END if expected in request.results[-1] else request.results[-1][-200:])]

    script(server, respond)
    return measured(agent, server)


def command(agent: Agent, *arguments: str) -> str:
    start = time.monotonic()
    subprocess.run([*agent.program, *arguments], cwd=agent.project, env=agent.env, check=True, capture_output=True)
    return f"{(time.monotonic() - start) * 1000:,.0f} ms"


def edit(path: str, old: str) -> Call:
    return Call("edit", {"path": path, "edits": [{"old_text": old, "new_text": "changed"}]})


def mixed_turn(agent: Agent, server: ModelServer) -> str:
    calls = []
    for n in range(10):
        calls.append(Call("write", {"path": f"new-{n}.txt", "content": f"{n}\n"}))
        calls.append(Call("bash", {"command": f"sort new-{n}.txt > sorted-{n}.txt"}))
    script(server, lambda request: calls[len(request.results) :][:1] or [Text(END)])
    figures = measured(agent, server)
    check((agent.project / "sorted-9.txt").read_text() == "9\n", "the calls did not run")
    return figures


def repository(agent: Agent, server: ModelServer) -> Rows:
    if source := os.environ.get("OMP_BENCH_REPOSITORY"):
        shutil.rmtree(agent.project)
        subprocess.run(["git", "clone", "-q", source, agent.project], check=True)
    else:
        populate(agent, 50_000)
    (agent.project / "a.txt").write_text("one\ntwo\n")
    (agent.project / "sought/after").mkdir(parents=True)
    (agent.project / "sought/after/needle.txt").touch()
    os.sync()
    script(server, lambda _: [Text(END)])
    yield "The repository: one prompt", measured(agent, server)
    start = time.monotonic()
    with Terminal(agent) as terminal:
        terminal.await_input()
        yield "The repository: ready for typing", f"{(time.monotonic() - start) * 1000:,.0f} ms"
        start = time.monotonic()
        os.write(terminal.fd, b" @needle.t")
        check(terminal.pump(60, lambda: terminal.shows("sought")), "the file was never offered")
        yield "The repository: `@` offers a file", f"{(time.monotonic() - start) * 1000:,.0f} ms"
    yield "The repository: the first edit ever", one_call(agent, server, edit("a.txt", "one"), "a.txt")
    yield "The repository: a later edit", one_call(agent, server, edit("a.txt", "two"), "a.txt")
    yield "The repository: `omp undo`", command(agent, "undo", "--yes")
    check((agent.project / "a.txt").read_text() == "changed\ntwo\n", "the edit was not undone")
    command_line = Call("bash", {"command": "touch made.txt && echo made"})
    yield "The repository: the first command ever that changes a file", one_call(agent, server, command_line, "made")
    yield "The repository: a later one", one_call(agent, server, command_line, "made")
    yield "The repository: a turn of 10 writes and 10 commands", mixed_turn(agent, server)


def files(agent: Agent, server: ModelServer) -> Rows:
    (agent.project / "long.txt").write_text("".join(f"line {n:044}\n" for n in range(1_000_000)))
    (agent.project / "wide.txt").write_text("word " * 1_000_000 + "end\n")
    last_page = Call("read", {"path": "long.txt", "offset": 999_990})
    yield "A 50 MB file: `read` its end", one_call(agent, server, last_page, "999999")
    yield (
        "A 50 MB file: `edit`, which refuses it",
        one_call(agent, server, edit("long.txt", "0999999"), "over the limit"),
    )
    yield "A 5 MB line: `read`", one_call(agent, server, Call("read", {"path": "wide.txt"}), "more bytes")
    yield "A 5 MB line: `edit`", one_call(agent, server, edit("wide.txt", "end"), "wide.txt")
    check((agent.project / "wide.txt").read_text().endswith("changed\n"), "the line was not edited")
    for size, text in (("2 B", "yes | head -c 2"), ("200 MB", "yes | head -c 200000000")):
        yield f"A command that prints {size}", one_call(agent, server, Call("bash", {"command": text}), "y")


def screen(agent: Agent, server: ModelServer) -> Rows:
    code = "".join(f'    let value_{n} = source.get("key", {n})?;\n' for n in range(23_000))
    script(server, lambda _: [Text(f"```rust\n{code}```\n\n{END}", chunk=64)])
    with Terminal(agent) as terminal:
        terminal.await_input()
        start = time.monotonic()
        with open(terminal.fd, "wb", closefd=False) as keys:
            keys.write(f"\x1b[200~{code}\x1b[201~".encode())
        check(terminal.pump(60, lambda: terminal.shows("lines")), "the paste was never drawn")
        yield "A 1 MB paste, until it is drawn", f"{(time.monotonic() - start) * 1000:,.0f} ms"
        terminal.pump(1)
        before, _ = terminal.usage()
        with open(terminal.fd, "wb", closefd=False) as keys:
            keys.write(b"\r")
        check(terminal.pump(120, lambda: terminal.shows(END)), "the reply's end was never drawn")
        after, memory = terminal.usage()
        yield "A 1 MB code block, streamed and drawn", f"{after - before:,.0f} ms of CPU, {memory:.0f} MiB"


def resumes(agent: Agent, server: ModelServer) -> Rows:
    script(server, lambda _: [Text(END)])
    for count in range(500):
        run(agent, server, resume=count > 0)
    yield "The 500th resume of a session", measured(agent, server, again=True)
    yield "`omp replay` of that session", command(agent, "replay", "last")
    yield "That session on disk", disk(agent)


def space(agent: Agent, server: ModelServer) -> Rows:
    def slow_reply(agent: Agent, server: ModelServer) -> Callable[[], object]:
        script(server, lambda _: [Text(markdown(12_000), chunk=12, pace=0.045), Text(END)])
        return lambda: run(agent, server)

    for name, work in (
        ("100 small steps", tool_loop),
        ("A reply of 50,000 deltas", long_stream),
        ("A slow reply, each delta an event", slow_reply),
        ("A session of 3 MB, never compacted", resume),
    ):
        work(agent, server)()
        yield f"{name}, on disk", disk(agent)


def crowd(agent: Agent, server: ModelServer) -> Rows:
    script(server, lambda _: [Text(END)])

    def prompt(_: int) -> str:
        return command(agent, "--model", "bench/scripted", "-p", "go")

    with ThreadPoolExecutor(50) as pool:
        start = time.monotonic()
        list(pool.map(prompt, range(50)))
        yield "50 processes at once, until the last ends", f"{(time.monotonic() - start) * 1000:,.0f} ms"
        list(pool.map(prompt, range(4_950)))
    listing = subprocess.check_output([*agent.program, "sessions", "--json"], cwd=agent.project, env=agent.env)
    check(len(json.loads(listing)) == 5_000, "a session is missing")
    yield "5,000 sessions: `omp sessions`", command(agent, "sessions")
    yield "5,000 sessions: `--continue`", measured(agent, server, again=True)


CASES: list[Callable[[Agent, ModelServer], Rows]] = [repository, files, screen, resumes, space, crowd]

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with stage("ours") as (agent, server):
                for name, figure in case(agent, server):
                    print(f"| {name} | {figure} |", flush=True)
