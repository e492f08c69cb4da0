#!/usr/bin/env python3
"""Times our agent beside its peers, in one run, on the same scripted work.

    install-peers                          once
    race.py                                every workload, every agent; from the project's root
    race.py tool-loop -a ours codex -n 5   some of them

Ours is target/release/omp, or $OMP_BIN. Agents take turns within each round, and a figure is the
median of the rounds. The model answers at once, so a time is the agent's own overhead; the scripted
server's work on requests is subtracted. A run counts only if it did the work, which each workload
checks. `lead` is the best peer's figure over ours, and `goal` is the lead that we aim for. With
--check the exit status is 1 if a lead is short of its goal, or an agent is missing from a row.

Needs Linux, Python 3.11, git, GNU time, iproute2 and util-linux.
"""

from __future__ import annotations

import argparse
import fcntl
import os
import pty
import random
import re
import select
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.dont_write_bytecode = True
from agents import AGENTS, Agent, isolate, shell_call
from model_server import Call, ModelServer, Reply, Request, Text, Thinking

Figures = dict[str, float]
Trial = Callable[[], Figures]  # one measured run of a prepared workload
WORDS = "event log actor replay kernel stream gate memory fold frame cursor tier session buffer".split()
END = "ENDOFREPLY"
GOALS = {
    "one-shot, ms": 10,
    "one-shot, MiB": 5,
    "tool-loop, ms a turn": 2.5,
    "long-stream, ms": 5,
    "long-stream, MiB": 5,
    "resume, ms": 8,
    "resume, MiB": 5,
    "python-cells, first cell ms": 4,
    "python-cells, ms a cell": 5,
    "terminal-start, ms": 3,
    "terminal-stream, CPU ms": 10,
    "terminal-stream, MiB": 4,
}


class Failed(Exception):
    """The agent did not do the work."""


def check(holds: bool, what: str) -> None:
    if not holds:
        raise Failed(what)


def markdown(size: int) -> str:
    """Prose, lists and code of about `size` characters, different at every call."""
    parts: list[str] = []
    while sum(map(len, parts)) < size:
        a, b, c = random.sample(WORDS, 3)
        prose = " ".join(random.choices(WORDS, k=50))
        code = "".join(f'    let {a}_{i} = {b}.get("{c}", {i})?;\n' for i in range(8))
        parts.append(
            f"## The {a}\n\n{prose}.\n\n- **{b}** and `{c}`\n- {a} {c}\n\n```rust\nfn {a}() {{\n{code}}}\n```\n\n"
        )
    return "".join(parts)


def script(server: ModelServer, respond: Callable[[Request], Reply]) -> None:
    # A request that offers no tools is a side job, such as a title.
    server.respond = lambda request: respond(request) if request.tools else [Text("Title")]


def run(agent: Agent, server: ModelServer, prompt: str = "go", resume: bool = False) -> tuple[float, float]:
    """Wall milliseconds and peak MiB (of the largest process) of one headless run."""
    with tempfile.NamedTemporaryFile("r") as memory:
        command = ["/usr/bin/time", "-f", "%M", "-o", memory.name, *agent.once(prompt, resume)]
        server.busy, start = 0.0, time.monotonic()
        done = subprocess.run(
            command, cwd=agent.project, env=agent.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=600
        )
        wall = time.monotonic() - start - server.busy
        check(done.returncode == 0 and END.encode() in done.stdout, f"exit {done.returncode}: {done.stderr[-200:]!r}")
        return wall * 1000, int(memory.read().split()[-1]) / 1024


def one_shot(agent: Agent, server: ModelServer) -> Trial:
    """One prompt and a one-line answer, from exec to exit."""
    sizes: list[int] = []
    script(server, lambda request: sizes.append(len(request.raw)) or [Text(END)])

    def trial() -> Figures:
        wall, memory = run(agent, server)
        return {"ms": wall, "MiB": memory, "request KB": sizes[-1] / 1000}

    return trial


def tool_loop(agent: Agent, server: ModelServer, turns: int = 100) -> Trial:
    """100 turns of a little thinking and one shell command, start-up left out."""
    stamps: list[float] = []

    def respond(request: Request) -> Reply:
        stamps.append(request.arrived - server.busy)
        done = len(results := request.results)
        if done and f"sum={done - 1 + 1000}" not in results[-1]:
            return [Text("the command's output is missing")]
        return (
            [Text(END)]
            if done == turns
            else [Thinking(f"step {done}"), shell_call(request, f"echo sum=$(({done}+1000))")]
        )

    def trial() -> Figures:
        stamps.clear()
        run(agent, server)
        return {"ms a turn": (stamps[-1] - stamps[1]) * 1000 / (turns - 1)}

    script(server, respond)
    return trial


def long_stream(agent: Agent, server: ModelServer) -> Trial:
    """One reply of 50,000 deltas, sent as fast as the agent takes them."""
    script(server, lambda _: [Text(markdown(200_000) + END)])
    return lambda: dict(zip(("ms", "MiB"), run(agent, server), strict=True))


def resume(agent: Agent, server: ModelServer, turns: int = 40, calls: int = 10) -> Trial:
    """One more prompt in a session of 400 tool calls and about 3 MB."""

    def grow(request: Request) -> Reply:
        done = len(request.results)
        if done >= turns * calls:
            return [Text(END)]
        commands = (f"seq -f 'row %g of call {done + i} in the long session' 150" for i in range(calls))
        return [Text(markdown(8000)), *(shell_call(request, command) for command in commands)]

    script(server, grow)
    run(agent, server)
    script(server, lambda request: [Text(END if len(request.results) == turns * calls else "history is missing")])
    return lambda: dict(zip(("ms", "MiB"), run(agent, server, "and now?", resume=True), strict=True))


def python_cells(agent: Agent, server: ModelServer, turns: int = 50) -> Trial:
    """50 Python cells that share state, one a turn. Only oh-my-pi has a kernel to compare with."""
    stamps: list[float] = []

    def respond(request: Request) -> Reply:
        stamps.append(request.arrived - server.busy)
        done = len(results := request.results)
        if "eval" not in request.tools or (done and f"n={done}" not in results[-1]):
            return [Text("the kernel's state is missing")]
        code = "n = globals().get('n', 0) + 1\nprint(f'n={n}')"
        cells = "input" in request.tools["eval"]["properties"]
        args = {"input": f'*** Cell py:"count"\n{code}'} if cells else {"language": "py", "code": code}
        return [Text(END)] if done == turns else [Call("eval", args)]

    def trial() -> Figures:
        stamps.clear()
        run(agent, server)
        return {
            "first cell ms": (stamps[1] - stamps[0]) * 1000,
            "ms a cell": (stamps[-1] - stamps[1]) * 1000 / (turns - 1),
        }

    script(server, respond)
    return trial


class Terminal:
    """The agent in a 120x40 pseudo-terminal that answers the usual capability queries."""

    ANSWERS = {
        b"\x1b[6n": b"\x1b[1;1R",
        b"\x1b[c": b"\x1b[?62;22c",
        b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x07",
        b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x07",
    }
    QUERY = re.compile(b"|".join(map(re.escape, ANSWERS)))
    ESCAPE = re.compile(rb"\x1b(\[[0-9;:?<>=]*[ -/]*[@-~]|[\]_P].*?(\x07|\x1b\\))", re.S)

    def __init__(self, agent: Agent, command: list[str] | None = None) -> None:
        self.agent = agent
        self.text = bytearray()  # all that was drawn, without escape sequences
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
            os.chdir(agent.project)
            command = command or agent.interactive()
            os.execve(command[0], command, agent.env)

    def pump(self, seconds: float, until: Callable[[], bool] = lambda: False) -> bool:
        deadline = time.monotonic() + seconds
        while not until():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            if select.select([self.fd], [], [], min(left, 0.05))[0]:
                try:
                    data = os.read(self.fd, 1 << 16)
                except OSError:
                    raise Failed(f"the interface ended: {bytes(self.text[-200:])!r}") from None
                self.text += self.ESCAPE.sub(b"", data)
                for query in self.QUERY.findall(data):
                    os.write(self.fd, self.ANSWERS[query])
        return True

    def shows(self, text: str) -> bool:
        return self.text.rfind(text.encode(), -200_000) >= 0

    def await_input(self) -> None:
        """Types a character again and again until the program itself, not the line discipline, draws it."""
        deadline = time.monotonic() + 60
        while not self.shows("ж"):
            check(time.monotonic() < deadline, "the interface never took input")
            if raw := not termios.tcgetattr(self.fd)[3] & termios.ECHO:
                os.write(self.fd, "ж".encode())
            self.pump(0.02 if raw else 0.001, lambda: self.shows("ж"))

    def usage(self) -> tuple[float, float]:
        """CPU milliseconds and resident MiB of all the agent's processes."""
        ticks = pages = 0
        for pid in self.agent.processes():
            try:
                stat = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
            except OSError:
                continue
            ticks, pages = ticks + sum(map(int, stat[11:15])), pages + int(stat[21])
        return ticks * 1000 / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGESIZE") / 2**20

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        os.kill(self.pid, signal.SIGKILL)
        self.agent.stop()
        os.waitpid(self.pid, 0)
        os.close(self.fd)


def terminal_start(agent: Agent, server: ModelServer) -> Trial:
    """From exec until a typed character is on the screen."""

    def trial() -> Figures:
        start = time.monotonic()
        with Terminal(agent) as terminal:
            terminal.await_input()
            return {"ms": (time.monotonic() - start) * 1000}

    return trial


def terminal_stream(agent: Agent, server: ModelServer) -> Trial:
    """24 KB of Markdown drawn as it arrives in 2,000 deltas over about 4 seconds."""
    script(server, lambda _: [Text(markdown(24_000), chunk=12, pace=0.002), Text(END, chunk=99)])

    def trial() -> Figures:
        with Terminal(agent) as terminal:
            terminal.await_input()
            terminal.pump(3)
            before, _ = terminal.usage()
            terminal.text.clear()
            os.write(terminal.fd, b"\r")
            terminal.pump(3)
            check(sum(map(terminal.shows, WORDS)) > 5, "nothing was drawn while the reply streamed")
            check(terminal.pump(120, lambda: terminal.shows(END)), "the reply's end was never drawn")
            after, memory = terminal.usage()
            return {"CPU ms": max(after - before, 10), "MiB": memory}

    return trial


WORKLOADS = {
    w.__name__.replace("_", "-"): w
    for w in (one_shot, tool_loop, long_stream, resume, python_cells, terminal_start, terminal_stream)
}


@contextmanager
def stage(name: str) -> Iterator[tuple[Agent, ModelServer]]:
    # Not under /tmp: that is often in memory, where flushing a log costs nothing.
    with ModelServer(lambda _: [Text("unscripted")], keep=False) as server:
        with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as root:
            agent = AGENTS[name](Path(root), server.url)
            try:
                yield agent, server
            finally:
                agent.stop()


def entrants(workload: str, names: list[str]) -> list[str]:
    return [name for name in names if workload != "python-cells" or name in ("ours", "oh-my-pi")]


def populate(agent: Agent, files: int = 1000) -> None:
    """A committed project of usual size, so that scans and snapshots cost what they would."""
    for n in range(files):
        file = agent.project / f"part{n % 40}" / f"notes{n}.md"
        file.parent.mkdir(exist_ok=True)
        file.write_text(markdown(3000), encoding="utf-8")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for command in (["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], cwd=agent.project, env=agent.env, check=True)


def race(workload: str, names: list[str], rounds: int) -> dict[str, Figures]:
    """Each metric's median, by agent. The first round warms caches and does not count."""
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        trials: dict[str, Trial] = {}
        running = list(names)
        for round_ in range(rounds + 1):
            for name in list(running):
                try:
                    if round_ == 0:
                        agent, server = stack.enter_context(stage(name))
                        populate(agent)
                        trials[name] = WORKLOADS[workload](agent, server)
                    for metric, value in trials[name]().items():
                        samples[metric][name] += [value] if round_ else []
                except (Failed, OSError, subprocess.TimeoutExpired) as failure:
                    print(f"{workload}: {name} failed: {failure}", file=sys.stderr)
                    running.remove(name)
    return {metric: {name: statistics.median(by[name]) for name in running} for metric, by in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("-a", "--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("-n", "--rounds", type=int, default=3)
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    isolate()
    short: list[str] = []
    print("| workload | " + " | ".join(options.agents) + " | lead | goal |\n|" + "---|" * (len(options.agents) + 3))
    for workload in options.workloads or WORKLOADS:
        names = entrants(workload, options.agents)
        for metric, figures in (race(workload, names, options.rounds) or {"failed": {}}).items():
            row = f"{workload}, {metric}"
            peers = [value for name, value in figures.items() if name != "ours"]
            lead = min(peers) / figures["ours"] if peers and "ours" in figures else 0.0
            if missing := set(entrants(workload, list(AGENTS))) - set(figures):
                short.append(f"{row} lacks {', '.join(sorted(missing))}")
            elif lead < GOALS.get(row, 0):
                short.append(f"{row} {lead:.1f}x")
            cells = [f"{figures[name]:.1f}" if name in figures else "-" for name in options.agents]
            cells += [f"{lead:.1f}x" if lead else "-", f"{GOALS[row]}x" if row in GOALS else "-"]
            print(f"| {row} | {' | '.join(cells)} |", flush=True)
    if options.check:
        print("short of the goal: " + "; ".join(short) if short else "every lead meets its goal")
    return int(options.check and bool(short))


if __name__ == "__main__":
    sys.exit(main())
