// Running a cell as a console would: declarations last and may be repeated, and `await` works at the top.
"use strict";

const { withoutImports } = require("./imports.cjs");

/** Bun's transpiler has a mode for this. */
function bunEvaluator() {
  const transpiler = new Bun.Transpiler({ loader: "ts", replMode: true, deadCodeElimination: false });
  return async (code, filename) => {
    const result = await require("node:vm").runInThisContext(transpiler.transformSync(code), { filename });
    // The last expression comes in a wrapper, and what was returned does not.
    return result && Object.getPrototypeOf(result) === null && "value" in result ? result.value : result;
  };
}

/** V8 has one too, which only its inspector can reach. The session is within this process, and opens no port. */
function nodeEvaluator() {
  const { breakable, interruptible } = require("./interrupts.cjs");
  const session = new (require("node:inspector").Session)();
  session.connect();
  async function post(method, params, guard = (work) => work()) {
    let settle;
    const answered = new Promise((resolve) => (settle = resolve));
    guard(() => session.post(`Runtime.${method}`, params, (...results) => settle(results)));
    const [error, answer] = await answered;
    if (error) throw error;
    return answer;
  }
  const run = (expression, guard) => post("evaluate", { expression, replMode: true, objectGroup: "cell" }, guard);
  const fault = async (code) => (await run(`if (false) {${code}\n}`)).exceptionDetails?.exception.description;

  /** V8 would answer for a cell that was given up in the middle of collecting it, which crashes Node.js. */
  function abandon(error) {
    session.disconnect();
    session.connect();
    throw error;
  }

  async function localValue({ objectId, value, unserializableValue }) {
    const holder = (await post("evaluate", { expression: "globalThis", objectGroup: "cell" })).result;
    await post("callFunctionOn", {
      objectId: holder.objectId,
      functionDeclaration: "function (value) { this.__value = value; }",
      arguments: [objectId ? { objectId } : { value, unserializableValue }],
    });
    await post("releaseObjectGroup", { objectGroup: "cell" });
    const held = [globalThis.__value];
    delete globalThis.__value;
    return held;
  }

  async function runnable(code) {
    if (!(await fault(code))) return code;
    const script = withoutTypes(code);
    const returns = async (text) => (await fault(text))?.includes("Illegal return");
    if (!(await returns(script))) return script;
    // A last `return` becomes the cell's value, which lets its declarations last.
    const plain = script.replace(/^return\b(?![^]*^\w)/m, "      ");
    return (await returns(plain)) ? `await (async () => {${script}\n})()` : plain;
  }

  return async (code, filename) => {
    const script = await runnable(code);
    const named = `${script}\n//# sourceURL=${filename}`;
    const { result, exceptionDetails } = await interruptible(() => run(named, breakable)).catch(abandon);
    const [value] = await localValue(exceptionDetails?.exception ?? result);
    if (!exceptionDetails) return value;
    // An error in the cell's own syntax has no frame to say where it is.
    if (value instanceof SyntaxError && (await fault(script))) {
      value.stack = `${value}\n    at ${filename}:${exceptionDetails.lineNumber + 1}`;
    }
    throw value;
  };
}

/** Node.js can do this from 22.13 on. Code that is not TypeScript either keeps its own error. */
function withoutTypes(code) {
  const [opening, closing] = ["async () => {", "\n}"];
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return require("node:module").stripTypeScriptTypes(opening + code + closing).slice(opening.length, -closing.length);
  } catch {
    return code;
  } finally {
    process.emitWarning = emitWarning;
  }
}

const evaluator = process.versions.bun ? bunEvaluator() : nodeEvaluator();
let cells = 0;

/** The value of the last expression, awaited if it is a promise. */
function evaluate(code) {
  return evaluator(withoutImports(code.replace(/^#!.*/, "")), `cell-${++cells}`);
}

module.exports = { evaluate };
