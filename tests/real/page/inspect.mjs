// inspect.mjs CHROMIUM PAGE TEXT: opens the page, searches it for the text, and prints what it finds as JSON.
import { spawn } from "node:child_process";
import { pathToFileURL } from "node:url";

const [chromium, page, text] = process.argv.slice(2);
const flags = [
  "--headless",
  "--no-sandbox",
  "--remote-debugging-pipe",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const browser = spawn(chromium, flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
process.on("exit", () => browser.kill());

const waiting = new Map();
const seen = { complaints: [], requests: [] };
let [unread, lastId, sessionId] = ["", 0, undefined];
browser.stdio[4].setEncoding("utf8").on("data", (more) => {
  const messages = (unread + more).split("\0");
  unread = messages.pop();
  for (const { id, method, params, result } of messages.map((message) => JSON.parse(message))) {
    waiting.get(id ?? method)?.(result);
    if (method === "Log.entryAdded") seen.complaints.push(params.entry.text);
    if (method === "Runtime.exceptionThrown") seen.complaints.push(JSON.stringify(params.exceptionDetails));
    if (method === "Network.requestWillBeSent" && !/^(file|data):/.test(params.request.url)) {
      seen.requests.push(params.request.url);
    }
  }
});
const next = (key) => new Promise((resolve) => waiting.set(key, resolve));
function send(method, params) {
  browser.stdio[3].write(JSON.stringify({ id: ++lastId, sessionId, method, params }) + "\0");
  return next(lastId);
}

function look(text) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const search = document.getElementById("search");
  search.value = text;
  search.dispatchEvent(new Event("input"));
  const matches = [...(CSS.highlights.get("found") ?? [])];
  matches.forEach(() => search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" })));
  const background = () => getComputedStyle(document.body).backgroundColor;
  const before = background();
  document.getElementById("theme").click();
  return {
    owned: "owned" in window,
    foreign: all("main :is(script, style, iframe, svg, img, #x, [onerror], [onload])").map((it) => it.outerHTML),
    links: all("main a:not([href^='#'])").map((link) => link.href),
    found: document.getElementById("found").textContent,
    hiddenMatches: matches.filter((match) => !match.startContainer.parentElement.checkVisibility()).length,
    coloured: all("code .string").length > 0,
    themes: new Set([before, background()]).size,
    text: document.querySelector("main").textContent,
  };
}

const { targetId } = await send("Target.createTarget", { url: "about:blank" });
({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
for (const domain of ["Page", "Log", "Runtime", "Network"]) await send(`${domain}.enable`);
await Promise.all([next("Page.loadEventFired"), send("Page.navigate", { url: pathToFileURL(page).href })]);
const expression = `(${look})(${JSON.stringify(text)})`;
const { result } = await send("Runtime.evaluate", { expression, returnByValue: true });
console.log(JSON.stringify({ ...seen, ...result.value }));
sessionId = undefined;
send("Browser.close");
