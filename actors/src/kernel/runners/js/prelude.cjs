// The helpers that every cell has. They are Python's, with the options as a last object.
"use strict";

const fs = require("node:fs/promises");
const paths = require("node:path");
const { inspect } = require("node:util");
const { call, send } = require("./channel.cjs");

// omp shows less of each. These keep a frame within its limit.
const [MAX_TEXT, MAX_JSON, MAX_BYTES] = [1_000_000, 10_000, 16_000_000];

const status = (op, text) => send("status", { op, text: text.slice(0, 300) });
const counted = (count, one, many) => `${count} ${count === 1 ? one : many}`;
const sizeOf = (text) => counted(text.length, "character", "characters");
const expand = (path) => String(path).replace(/^~(?=\/|$)/, process.env.HOME ?? "~");
const linesOf = (text) => (text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/));

function showText(text) {
  const [half, excess] = [MAX_TEXT / 2, text.length - MAX_TEXT];
  const shown = excess > 0 ? `${text.slice(0, half)}\n[${excess} characters cut]\n${text.slice(-half)}` : text;
  send("display", { bundle: { "text/plain": shown } });
}

function show(value) {
  if (value?.type === "image" && value.data) {
    const data = typeof value.data === "string" ? value.data : Buffer.from(value.data).toString("base64");
    if (data.length > MAX_BYTES) showText(`[An image of ${Math.floor(data.length / 1e6)} MB is too large to show.]`);
    else send("display", { bundle: { [value.mimeType ?? "image/png"]: data } });
  } else {
    showText(typeof value === "string" ? value : inspect(value));
  }
}

/** Nothing for what JSON cannot hold, such as a cycle or a Map. */
function asJson(value) {
  const isPlain = (item) => Array.isArray(item) || [Object.prototype, null].includes(Object.getPrototypeOf(item));
  const fits = (item) => !item || ["string", "number", "boolean"].includes(typeof item) || isPlain(item);
  const held = (_, item) => (fits(item) ? item : inspect(item));
  try {
    return value && value.type !== "image" && isPlain(value) ? JSON.stringify(value, held, 2) : undefined;
  } catch {
    return undefined;
  }
}

function display(...values) {
  for (const value of values) {
    const json = asJson(value);
    if (json) send("display", { bundle: { "application/json": json.slice(0, MAX_JSON) } });
    else show(value);
  }
}

async function read(path, { offset = 1, limit } = {}) {
  const lines = new TextDecoder().decode(await fs.readFile(expand(path))).split(/(?<=\n)/);
  const text = lines.slice(Math.max(offset, 1) - 1).slice(0, limit).join("");
  status("read", `${path}, ${sizeOf(text)}`);
  return text;
}

const saver = (op, flag) => async (path, text) => {
  await fs.mkdir(paths.dirname(expand(path)), { recursive: true });
  await fs.writeFile(expand(path), text, { flag });
  status(op, `${path}, ${sizeOf(text)}`);
};

async function tree(path = ".", { maxDepth = 3, showHidden = false } = {}) {
  const lines = [];
  async function walk(folder, depth) {
    const entries = await fs.readdir(folder, { withFileTypes: true });
    entries.sort((a, b) => b.isDirectory() - a.isDirectory() || (a.name < b.name ? -1 : 1));
    for (const entry of entries.filter(({ name }) => showHidden || !name.startsWith("."))) {
      lines.push("  ".repeat(depth) + entry.name + (entry.isDirectory() ? "/" : ""));
      if (entry.isDirectory() && depth < maxDepth) await walk(paths.join(folder, entry.name), depth + 1);
    }
  }
  await walk(expand(path), 1);
  status("tree", `${path}, ${counted(lines.length, "entry", "entries")}`);
  return [paths.join(path, "/"), ...lines].join("\n");
}

async function diff(a, b) {
  const options = { encoding: "utf8", maxBuffer: Infinity };
  const args = ["-u", "-L", a, "-L", b, "--", expand(a), expand(b)];
  const { status: code, stdout, stderr, error } = require("node:child_process").spawnSync("diff", args, options);
  if (error || code > 1) throw error ?? new Error(stderr.trim());
  status("diff", `${a} and ${b} ${stdout ? "differ" : "are identical"}`);
  return stdout;
}

function env(key, value) {
  status("env", key ?? counted(Object.keys(process.env).length, "variable", "variables"));
  if (value !== undefined) process.env[key] = String(value);
  return key === undefined ? { ...process.env } : process.env[key];
}

function sort(text, { reverse = false, unique = false } = {}) {
  const lines = (unique ? [...new Set(linesOf(text))] : linesOf(text)).sort();
  return (reverse ? lines.reverse() : lines).join("\n");
}

function uniq(text, { count = false } = {}) {
  const runs = [];
  for (const line of linesOf(text)) {
    if (runs.at(-1)?.[1] === line) runs.at(-1)[0] += 1;
    else runs.push([1, line]);
  }
  return count ? runs : runs.map(([, line]) => line).join("\n");
}

function counter(items, { limit, reverse = true } = {}) {
  const counts = new Map();
  for (const item of typeof items === "string" ? linesOf(items) : items) counts.set(item, (counts.get(item) ?? 0) + 1);
  const pairs = [...counts].map(([item, count]) => [count, item]);
  return pairs.sort(([a], [b]) => (reverse ? b - a : a - b)).slice(0, limit);
}

/** The tool failed, or was not allowed to run. */
class ToolError extends Error {}
ToolError.prototype.name = "ToolError";

async function callTool(name, args = {}) {
  if (JSON.stringify(args).length > MAX_BYTES) throw new ToolError(`the arguments are over ${MAX_BYTES / 1e6} MB`);
  const { failed, text, images } = await call(name, args);
  if (failed) throw new ToolError(text);
  return images.length > 0 ? { text, images } : text;
}

async function output(...ids) {
  const { offset = 1, limit = Infinity } = typeof ids.at(-1) === "object" ? ids.pop() : {};
  const wholes = await Promise.all(ids.map((id) => callTool("omp.output", { id: String(id) })));
  const texts = wholes.map((whole) => whole.split(/(?<=\n)/).slice(Math.max(offset, 1) - 1).slice(0, limit).join(""));
  status("output", `${ids.join(", ")}, ${sizeOf(texts.join(""))}`);
  return texts.length === 1 ? texts[0] : texts;
}

// With a `then`, it would pass for a promise.
const isToolName = (name) => typeof name === "string" && name !== "then";
const tool = new Proxy({}, { get: (_, name) => (isToolName(name) ? (args) => callTool(name, args) : undefined) });

const [write, append] = [saver("write", "w"), saver("append", "a")];
const prelude = { display, read, write, append, tree, diff, env, sort, uniq, counter, output, tool, ToolError };

module.exports = { prelude, show, showText };
