// The line to omp. Node.js cannot move descriptors, so omp starts it with the requests on 3 and the frames on 4.
"use strict";

const fs = require("node:fs");
const { Writable } = require("node:stream");
const { format, inspect } = require("node:util");

const [OUTPUT, REQUESTS, FRAMES, CELL] = [2, 3, 4, 0];
const MARK = Buffer.from(`\xff${process.argv.pop()}\xfe`, "latin1");

/** Returns once omp has it all, so a flood waits for its reader and a crash loses nothing. */
function writeAll(descriptor, data) {
  for (let rest = Buffer.from(data); rest.length > 0; ) {
    try {
      rest = rest.subarray(fs.writeSync(descriptor, rest));
    } catch (error) {
      // A child may have made the pipe, which it shares, non-blocking.
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

function send(type, fields = {}) {
  // UTF-8 has no place for half a surrogate pair.
  const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  const frame = `${JSON.stringify({ type, ...fields }, wellFormed)}\n`;
  writeAll(OUTPUT, MARK);
  writeAll(FRAMES, frame);
}

function captureOutput() {
  for (const [name, fd] of [["stdout", 1], ["stderr", 2]]) {
    const write = (chunk, _, written) => {
      writeAll(fd, chunk);
      written();
    };
    Object.defineProperty(process, name, { value: Object.assign(new Writable({ write }), { fd }) });
  }
  const printer = (prefix) => (...values) => writeAll(OUTPUT, `${prefix}${format(...values)}\n`);
  globalThis.console = new console.Console(process.stdout);
  Object.assign(console, { warn: printer("[warn] "), error: printer("[error] ") });
  inspect.defaultOptions.depth = 4;
}

const waiting = new Map();
const survive = () => {};
let lastCall = CELL;

const waitsForTool = () => waiting.size > 0;

/** The kernel outlives a SIGINT meanwhile, on Bun too: omp fails the call, and the cell can unwind. */
async function call(name, args) {
  const id = ++lastCall;
  if (waiting.size === 0) process.on("SIGINT", survive);
  try {
    send("call", { id, name, arguments: JSON.stringify(args) });
    return await new Promise((resolve) => waiting.set(id, resolve));
  } finally {
    waiting.delete(id);
    if (waiting.size === 0) process.off("SIGINT", survive);
  }
}

function listen(onCell, onClose) {
  captureOutput();
  let unfinished = "";
  const requests = fs.createReadStream("", { fd: REQUESTS, encoding: "utf8" }).on("end", onClose);
  requests.on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const message of lines.map((line) => JSON.parse(line))) {
      if (message.id === CELL) onCell(message.code);
      else waiting.get(message.id)?.(message);
    }
  });
}

module.exports = { call, listen, send, waitsForTool };
