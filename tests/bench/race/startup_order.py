#!/usr/bin/env python3
"""Writes frontends/startup.ld again: the functions that usual work runs, for the linker to put together.

    CARGO_PROFILE_RELEASE_STRIP=false cargo build --release
    tests/bench/race/startup_order.py      from the project's root; needs valgrind

A name that has gone stale does no harm, and a new function is merely left among the rest.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True
from agents import Agent, Ours, shell_call
from model_server import Call, ModelServer, Reply, Request, Text, Thinking
from race import END, Terminal, check, markdown, populate, run, script, stage

# What is not Rust, and what chooses its code by the processor, which valgrind shows an older one of.
ALWAYS = [
    "*crt*.o(.text)",
    "*libblake3*:*(.text .text.*)",
    "*libcompiler_builtins*:*(.text .text.*)",
    "*(.text.main .text.*crc32fast*)",
]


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
    ran = set(re.findall(r"^c?fn=\(\d+\) ([^'\n]+)", calls, re.M))
    # Functions with the same code are merged, and any of their names may be that of the section.
    symbols = [
        line.split()
        for line in subprocess.check_output(["nm", "--defined-only", *Ours.program], text=True).splitlines()
    ]
    addresses = {address for address, _, name in symbols if name in ran}
    check(len(addresses) > 1000, "the program has no symbols")
    names = (name for address, _, name in symbols if address in addresses and name.startswith(("_ZN", "_R")))
    return {re.sub(r"Cs[0-9A-Za-z]+_", "*", re.sub(r"(?<=17h)[0-9a-f]{16}E.*|\.\d+$", "", name)) for name in names}


if __name__ == "__main__":
    lines = ["/* Made by tests/bench/race/startup_order.py. */", "SECTIONS {", ".text.usual : {", *ALWAYS]
    placed: set[str] = set()
    for use in (answer, work, converse):
        new = functions(use) - placed
        placed |= new
        lines += [f"/* To {use.__name__} */", "*(", *(f".text*.{name}*" for name in sorted(new)), ")"]
    Path("frontends/startup.ld").write_text("\n".join([*lines, "}", "} INSERT BEFORE .text;", ""]))
