"""A stdio MCP server that behaves as its arguments say, and notes what it hears in `<name>.log`."""

import argparse
import json
import os
import subprocess
import sys
import time

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("--tools", default="echo")
parser.add_argument("--wait-for", help="a file, before anything is answered")
parser.add_argument("--fault")
parser.add_argument("--helper", action="store_true", help="start a process that ignores stdin")
options, _ = parser.parse_known_args()
names = options.tools.split(",")


def note(**entry):
    with open(f"{options.name}.log", "a") as log:
        log.write(json.dumps(entry) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def describe(name):
    if name == "shapeless":
        return {"name": name, "inputSchema": "none"}
    if name == "drop":
        return {**describe("dropping"), "name": name, "annotations": {"destructiveHint": True}}
    properties = {"ids[]" if name == "unlistable" else "text": {"type": "string"}}
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": f"Does {name}.", "inputSchema": schema}


def list_tools(cursor):
    if options.fault == "endless-pages":
        return {"tools": [describe(f"t{cursor or 0}")], "nextCursor": str(int(cursor or 0) + 1)}
    if options.fault == "same-page":
        return {"tools": [describe("echo")], "nextCursor": f"{cursor}+"}
    start = int(cursor or 0)
    more = {"nextCursor": str(start + 2)} if start + 2 < len(names) else {}
    return {"tools": [describe(name) for name in names[start : start + 2]], **more}


def call(name, arguments):
    if name == "crash":
        sys.exit("out of cheese")
    if name == "hang":
        return None
    if name == "data":
        return {"content": [], "structuredContent": {"rows": 42}}
    if name == "fail":
        return {**text("no such row"), "isError": True}
    if name == "flood":
        return text("x" * (20 << 20))
    if name == "variable":
        return text(os.environ.get(arguments["text"], "unset"))
    if name == "picture":
        images = [PIXEL, "bm90IGFuIGltYWdl"]
        return {
            "content": [{"type": "image", "mimeType": "image/png", "data": it} for it in images]
        }
    if name == "grow":
        names.append("grown")
        send(method="notifications/tools/list_changed")
    return text(f"{name} {json.dumps(arguments)}")


def answer(method, params):
    if method == "server/discover":
        found = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **found}
    if method == "tools/call" and params["name"] == "where":
        if params.get("requestState") == "asked":
            return text(params["inputResponses"]["here"]["roots"][0]["uri"])
        asks = {"here": {"method": "roots/list"}}
        return {"resultType": "input_required", "inputRequests": asks, "requestState": "asked"}
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}, "prompts": {}},
            "serverInfo": {"name": options.name, "version": "1"},
        }
    if method == "tools/list":
        return list_tools(params.get("cursor"))
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    if method == "prompts/list":
        arguments = [{"name": "who", "required": True}]
        return {"prompts": [{"name": "greet", "description": "Hello", "arguments": arguments}]}
    if method == "prompts/get":
        said = {"type": "text", "text": f"@how.txt for {params['arguments']['who']}."}
        return {"messages": [{"role": "user", "content": said}]}


note(pid=os.getpid())
if options.helper:
    note(pid=subprocess.Popen(["sleep", "600"]).pid)
if options.fault == "crash":
    sys.exit("DATABASE_URL is not set")
if options.fault == "banner":
    print("Starting the server...", flush=True)
while options.fault == "endless-output":
    print("noise " * 100, flush=True)
    time.sleep(0.001)
while options.wait_for and not os.path.exists(options.wait_for):
    time.sleep(0.01)
for line in sys.stdin:
    message = json.loads(line)
    note(**message)
    if options.fault == "stateless" and message.get("method") == "initialize":
        send(id=message["id"], error={"code": -32022, "message": "Unsupported protocol version"})
    elif "id" in message and "method" in message:
        result = answer(message["method"], message.get("params") or {})
        if result is not None:
            send(id=message["id"], result=result)
