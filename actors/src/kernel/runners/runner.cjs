// omp's JavaScript kernel, for Node.js and Bun. It speaks the frames that kernel/frames.rs describes.
"use strict";

const { inspect } = require("node:util");
const channel = require("./js/channel.cjs");
const { evaluate } = require("./js/evaluate.cjs");
const { prelude, show, showText } = require("./js/prelude.cjs");

const RUNTIME = /[ (](node|native|internal):|runInThisContext/;

/** An error with the user's own frames alone. */
function describe(error) {
  const ours = (line) => /^\s+at /.test(line) && (line.includes(__dirname) || RUNTIME.test(line));
  // Bun starts with the line that threw, as its transpiler wrote it.
  const lines = inspect(error).replace(/^.*:\d+\n.*\n *\^+\n\n/, "").split("\n");
  return lines.flatMap((line) => (ours(line) ? (line.endsWith(" {") ? ["{"] : []) : [line])).join("\n");
}

async function runCell(code) {
  channel.send("started");
  let failed = false;
  try {
    const value = await evaluate(code);
    if (value !== undefined) show(value);
  } catch (error) {
    failed = true;
    showText(describe(error));
  }
  // Lets a rejection that nobody handled be told in the cell that made it.
  await new Promise(setImmediate);
  channel.send("done", { failed });
}

const exit = process.exit.bind(process);
process.exit = (code = 0) => {
  throw new Error(`process.exit(${code}) ends the cell, and not the kernel`);
};
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => showText(`Uncaught ${describe(error)}`));
}
Object.assign(globalThis, prelude);
channel.listen(runCell, () => exit(0));
channel.send("ready", { version: process.versions.bun ?? process.versions.node });
