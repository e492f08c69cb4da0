// Colours code, and searches. It only ever makes text nodes of the session's text, and the page reads without it.
"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const [search, found] = [document.getElementById("search"), document.getElementById("found")];

const KEYWORDS =
  "and|as|async|await|break|case|catch|class|const|continue|def|do|done|elif|else|enum|except|export|false|False|fi|" +
  "finally|fn|for|from|func|function|if|impl|import|in|interface|is|lambda|let|match|mut|new|None|not|null|or|pub|" +
  "raise|return|struct|then|throw|true|True|try|type|use|var|while|with|yield";
const QUOTED = String.raw`"""[^]*?"""|"(?:\\.|[^"\\\n])*"|(?<![&<])'(?:\\.|[^'\\\n])*'|\x60[^\x60]*\x60`;
const syntax = (comment) =>
  new RegExp(
    String.raw`(?<comment>${comment})|(?<string>${QUOTED})|(?<number>\b\d[\d_.]*\b)|(?<keyword>\b(?:${KEYWORDS})\b)`,
    "g",
  );
const SYNTAXES = [
  [/^language-(py|python|sh|bash|shell|ruby|ya?ml|toml)$/, syntax(String.raw`(?<!\S)#.*`)],
  [/^language-([jt]sx?|javascript|typescript|json|rs|rust|go|c|cpp|java)$/, syntax(String.raw`//.*|/\*[^]*?\*/`)],
];
const LONGEST_COLOURED = 50_000;

function colour(code) {
  const [text, tokens] = [code.textContent, SYNTAXES.find(([name]) => name.test(code.className))?.[1]];
  if (!tokens || text.length > LONGEST_COLOURED) return;
  code.textContent = "";
  let copied = 0;
  for (const token of text.matchAll(tokens)) {
    const span = document.createElement("span");
    span.className = Object.keys(token.groups).find((kind) => token.groups[kind]);
    span.textContent = token[0];
    code.append(text.slice(copied, token.index), span);
    copied = token.index + token[0].length;
  }
  code.append(text.slice(copied));
}

const MAX_MATCHES = 5000;
let [matches, current] = [[], 0];

// A match may run over several nodes, as one in coloured code does.
function* rangesIn(block, pattern) {
  const nodes = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  let [node, start] = [nodes.nextNode(), 0];
  const place = (offset, past) => {
    while (start + node.length < offset + past) [start, node] = [start + node.length, nodes.nextNode()];
    return [node, offset - start];
  };
  for (const match of block.textContent.matchAll(pattern)) {
    const range = new Range();
    range.setStart(...place(match.index, 1));
    range.setEnd(...place(match.index + match[0].length, 0));
    yield range;
  }
}

function find() {
  const pattern = new RegExp(search.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  matches = [];
  for (const block of search.value ? all("main > :not(header)") : []) {
    if (matches.length < MAX_MATCHES) matches = matches.concat([...rangesIn(block, pattern)].slice(0, MAX_MATCHES));
  }
  CSS.highlights?.set("found", new Highlight(...matches));
  go(0);
}

function go(number) {
  current = (number + matches.length) % matches.length || 0;
  const match = matches[current];
  found.textContent = match ? `${current + 1}/${matches.length}` : search.value && "0";
  CSS.highlights?.set("current", new Highlight(...(match ? [match] : [])));
  if (!match) return;
  const holder = match.startContainer.parentElement;
  for (let around = holder; (around = around.closest("details:not([open])")); ) around.open = true;
  const box = holder.closest("pre");
  box?.scrollBy(0, match.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2);
  scrollBy(0, match.getBoundingClientRect().top - innerHeight / 2);
}

search.addEventListener("input", find);
search.addEventListener("keydown", (event) => event.key === "Enter" && go(current + (event.shiftKey ? -1 : 1)));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.select();
});
document.getElementById("expand").addEventListener("click", ({ target }) => {
  const opens = target.textContent === "Expand all";
  for (const details of all("details")) details.open = opens;
  target.textContent = opens ? "Collapse all" : "Expand all";
});
document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = isDark ? "light" : "dark";
});

all("pre > code").forEach(colour);
document.getElementById("tools").hidden = false;
