"""How to point each agent at a scripted model, in a home and a project folder of its own."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from model_server import Call, Request

PEERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "omp-dev/peers/node_modules"
WINDOW = 100_000_000  # tokens: large enough that no agent compacts during a measurement
APIS = {"chat": "openai-completions", "messages": "anthropic-messages", "responses": "openai-responses"}


def isolate() -> None:
    """Run this program again in a network namespace that has loopback alone.

    The peers check for updates and fetch catalogues when they start. There such calls fail at once
    and reach nobody.
    """
    if os.environ.get("OMP_BENCH_ISOLATED"):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    os.execvpe(
        "unshare", ["unshare", "--net", *user, sys.executable, *sys.argv], {**os.environ, "OMP_BENCH_ISOLATED": "1"}
    )


def shell_call(request: Request, command: str) -> Call:
    """A call of whichever shell tool the agent offers."""
    name = next(n for n in ("bash", "exec_command", "shell_command") if n in request.tools)
    schema = request.tools[name]
    args = {key: "run" for key in schema.get("required", []) if schema["properties"][key].get("type") == "string"}
    args["cmd" if name == "exec_command" else "command"] = command
    if "login" in schema["properties"]:
        args["login"] = False
    return Call(name, args)


class Agent:
    name: str
    program: list[str]

    def __init__(self, root: Path, url: str) -> None:
        self.home, self.project, self.url = root / "home", root / "project", url
        self.home.mkdir(parents=True)
        self.project.mkdir()
        subprocess.run(["git", "init", "-q"], cwd=self.project, check=True)
        python = Path(sys.executable).resolve().parent
        path = f"{PEERS}/.bin:{python}:{os.environ['PATH']}"
        self.env = {
            "HOME": str(self.home),
            "PATH": path,
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        self.configure()

    def write(self, path: str, content: str | dict) -> None:
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=1), encoding="utf-8")

    def models(self, protocol: str = "chat", window: int = WINDOW) -> dict:
        model = {"id": "scripted", "reasoning": True, "contextWindow": window, "maxTokens": min(32_000, window // 8)}
        base = self.url if protocol == "messages" else f"{self.url}/v1"
        return {"providers": {"bench": {"baseUrl": base, "api": APIS[protocol], "apiKey": "none", "models": [model]}}}

    def processes(self) -> list[int]:
        """Every living process that this agent started, daemons included: those that have its home."""
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"HOME={self.home}".encode() in environ.read_bytes().split(b"\0"):
                    found.append(int(environ.parent.name))
        return found

    def stop(self) -> None:
        """Kills them until none is left, since a dying terminal may just have started its session's owner."""
        while pids := self.processes():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def configure(self) -> None:
        raise NotImplementedError

    def interactive(self) -> list[str]:
        return [*self.program, "--model", "bench/scripted"]

    def once(self, prompt: str, resume: bool = False) -> list[str]:
        return [*self.interactive(), *(["--continue"] if resume else []), "-p", prompt]


class Ours(Agent):
    name = "ours"
    program = [os.path.abspath(os.environ.get("OMP_BIN", "target/release/omp"))]

    def configure(self) -> None:
        self.write(".omp/models.yml", self.models())


class Upstream(Agent):
    name = "oh-my-pi"
    program = [f"{PEERS}/.bin/omp"]

    def configure(self) -> None:
        self.write(".omp/agent/models.yml", self.models())
        self.write(".omp/agent/config.yml", {"startup": {"checkUpdate": False, "setupWizard": False}})

    def interactive(self) -> list[str]:
        return [*super().interactive(), "--no-title"]


class Pi(Agent):
    name = "pi"
    program = [f"{PEERS}/.bin/pi"]

    def configure(self) -> None:
        self.write(".pi/agent/models.json", self.models())
        self.env["PI_OFFLINE"] = "1"


class Codex(Agent):
    name = "codex"
    # The native program itself, without the Node.js launcher in front of it.
    program = [f"{PEERS}/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"]

    def configure(self) -> None:
        self.write(
            ".codex/config.toml",
            f'model = "scripted"\nmodel_provider = "bench"\nmodel_context_window = {WINDOW}\n'
            'approval_policy = "never"\nsandbox_mode = "danger-full-access"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
            f'[model_providers.bench]\nname = "bench"\nbase_url = "{self.url}/v1"\nwire_api = "responses"\n'
            f'[projects."{self.project}"]\ntrust_level = "trusted"\n',
        )

    def interactive(self) -> list[str]:
        return self.program

    def once(self, prompt: str, resume: bool = False) -> list[str]:
        return [*self.program, "exec", *(["resume", "--last"] if resume else []), prompt]


class OpenCode(Agent):
    name = "opencode"
    program = [f"{PEERS}/.bin/opencode"]

    def configure(self) -> None:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "none"},
            "models": {"scripted": {"limit": {"context": WINDOW, "output": 32_000}}},
        }
        self.write(".config/opencode/opencode.json", {"provider": {"bench": provider}, "autoupdate": False})
        self.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}

    def once(self, prompt: str, resume: bool = False) -> list[str]:
        return [*self.program, "run", "--model", "bench/scripted", *(["--continue"] if resume else []), prompt]


AGENTS = {agent.name: agent for agent in (Ours, Upstream, Pi, Codex, OpenCode)}
