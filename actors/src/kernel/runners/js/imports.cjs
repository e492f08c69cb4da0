// `import` and `require` as if the cell were a file in the working folder. A cell is no module, so imports become calls.
"use strict";

const Module = require("node:module");
const path = require("node:path");

const file = path.join(process.cwd(), "cell.cjs");
const loader = new Module(file);
loader._compile("module.exports = (name, options) => import(name, options);", file);
Object.assign(globalThis, { require: Module.createRequire(file), __import: loader.exports });

const TEXT = /\/\/.*|\/\*[^]*?\*\/|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'|`(?:\\[^]|[^`\\])*`/;
const STATIC = /import\s*(?:(?<clause>[\w$*{][\w$\s,*{}]*?)\s*from\s*)?(?<from>"[^"\n]*"|'[^'\n]*')/;
const OPTIONS = /(?:\s*with\s*(?<options>\{[^}]*\}))?/;
const IMPORTS = new RegExp(
  `${TEXT.source}|(?<![\\w$.])(?:${STATIC.source}${OPTIONS.source}|(?<dynamic>import)(?=\\s*\\())`,
  "g",
);

function declaration({ clause = "", from, options }) {
  if (/^type\s/.test(clause)) return "";
  const module = `await __import(${from}${options ? `, { with: ${options} }` : ""})`;
  const bindings = (clause.match(/\{[^}]*\}|\*\s*as\s+[\w$]+|[\w$]+/g) ?? []).map((part) => {
    if (part.startsWith("*")) return part.replace(/\*\s*as\s+/, "");
    if (!part.startsWith("{")) return `{ default: ${part} }`;
    return part.replace(/\btype\s+[\w$]+\s*,?/g, "").replace(/\s+as\s+/g, ": ");
  });
  return `const ${(bindings.length > 0 ? bindings : ["{}"]).map((names) => `${names} = ${module}`).join(", ")};`;
}

/** Strings and comments stay as they are, and every line keeps its number. */
function withoutImports(code) {
  return code.replace(IMPORTS, (found, ...rest) => {
    const groups = rest.at(-1);
    if (!groups.from) return groups.dynamic ? "__import" : found;
    return declaration(groups).replaceAll("\n", " ") + found.replace(/[^\n]/g, "");
  });
}

module.exports = { withoutImports };
