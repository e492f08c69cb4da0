#!/usr/bin/env python3
"""Writes frontends/startup.ld again: the functions that usual work runs, for the linker to put together.

    CARGO_PROFILE_RELEASE_STRIP=false cargo build --release
    tests/bench/race/startup_order.py      from the project's root; needs valgrind

A name that has gone stale does no harm, and a new function is merely left among the rest.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True
from agents import Agent, shell_call
from model_server import Call, ModelServer, Reply, Request, Text, Thinking
from race import END, Terminal, check, markdown, populate, run, script, stage


def answer(agent: Agent, server: ModelServer) -> None:
    script(server, lambda _: [Thinking("Let me see."), Text(END)])
    run(agent, server)
    run(agent, server, resume=True)


def work(agent: Agent, server: ModelServer) -> None:
    def respond(request: Request) -> Reply:
        calls = [
            Call("write", {"path": "a.txt", "content": "one\n"}),
            Call("read", {"path": "a.txt"}),
            Call("edit", {"path": "a.txt", "edits": [{"old_text": "one", "new_text": "two"}]}),
        ]
        return [Text(END)] if request.results else [shell_call(request, "ls | head"), *calls]

    script(server, respond)
    run(agent, server)


def converse(agent: Agent, server: ModelServer) -> None:
    script(server, lambda _: [Thinking("Let me see."), Text(markdown(2000), pace=0.002), Text(END, chunk=99)])
    with Terminal(agent) as terminal:
        terminal.await_input()
        os.write(terminal.fd, b"\r")
        check(terminal.pump(120, lambda: terminal.shows(END)), "the reply was never drawn")
        terminal.pump(2)
        os.write(terminal.fd, b"/quit\r")
        os.waitid(os.P_PID, terminal.pid, os.WEXITED | os.WNOWAIT)


def functions(use: Callable[[Agent, ModelServer], None]) -> set[str]:
    """Without the hashes, which differ from build to build."""
    with stage("ours") as (agent, server):
        populate(agent, 100)
        profiler = ["/usr/bin/valgrind", "-q", "--tool=callgrind", "--demangle=no"]
        agent.program = [*profiler, f"--callgrind-out-file={agent.home}/%p.calls", *agent.program]
        use(agent, server)
        calls = "".join(file.read_text() for file in agent.home.glob("*.calls"))
    names = re.findall(r"^c?fn=\(\d+\) (_ZN\S+17h|_R\w+)", calls, re.M)
    check(len(names) > 1000, "the program has no symbols")
    return {re.sub(r"Cs[0-9A-Za-z]+_", "*", name) for name in names}


if __name__ == "__main__":
    lines = ["/* Made by tests/bench/race/startup_order.py. */", "SECTIONS {", ".text.usual : {"]
    placed: set[str] = set()
    for use in (answer, work, converse):
        new = functions(use) - placed
        placed |= new
        lines += [f"/* To {use.__name__} */", "*(", *(f".text*.{name}*" for name in sorted(new)), ")"]
    Path("frontends/startup.ld").write_text("\n".join([*lines, "}", "} INSERT BEFORE .text;", ""]))
