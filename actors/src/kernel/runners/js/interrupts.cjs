// SIGINT stops the cell and keeps the variables, wherever it is certain that the cell will never go on.
//
// A promise cannot be stopped. So a cell that waits is given up only once nothing is left that could wake it, and omp
// kills a kernel in which something is.
"use strict";

const { createHook } = require("node:async_hooks");
const vm = require("node:vm");
const { waitsForTool } = require("./channel.cjs");

const BETWEEN_LOOKS_MS = 20;
// The kernel's own read of omp's requests.
const OWN_RESOURCES = 1;
// Node.js lists these for as long as they are active. Other work, such as zlib's or crypto's, goes on unseen.
const LISTED = /^(PROMISE|Timeout|Immediate|TickObject|Microtask|SIGNAL|FS|FILE|PIPE|PROCESS|TCP|TLS|HTTP|GETADDR|WRITE)/;

const interrupted = () => new Error("interrupted");
const caller = new vm.Script("work()");
const context = vm.createContext();

/** Runs code that may never return to the event loop, where a listener would hear the signal. */
function breakable(work) {
  try {
    return caller.runInContext(Object.assign(context, { work }), { breakOnSigint: true });
  } catch (error) {
    throw error?.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED" ? interrupted() : error;
  } finally {
    // If the code has added a listener, Node.js now believes that it listens, and does not.
    const listeners = process.listeners("SIGINT");
    process.removeAllListeners("SIGINT");
    for (const listener of listeners) process.on("SIGINT", listener);
  }
}

async function interruptible(cell) {
  const timers = new Set();
  let [allListed, giveUp, look] = [true];
  function init(_, type, __, resource) {
    if (type === "Timeout") timers.add(resource);
    allListed &&= LISTED.test(type);
  }
  const watch = createHook({ init }).enable();
  const givenUp = new Promise((_, reject) => (giveUp = reject));

  function stop() {
    clearTimeout(look);
    // Those that libraries keep for themselves hold no reference.
    for (const timer of timers) if (timer.hasRef()) clearTimeout(timer);
    if (allListed && process.getActiveResourcesInfo().length <= OWN_RESOURCES) giveUp(interrupted());
    else look = setTimeout(stop, BETWEEN_LOOKS_MS).unref();
  }
  // omp fails a tool's call, and then the cell can unwind by itself.
  const onSignal = () => waitsForTool() || stop();
  process.on("SIGINT", onSignal);
  try {
    return await Promise.race([cell(), givenUp]);
  } finally {
    process.off("SIGINT", onSignal);
    clearTimeout(look);
    watch.disable();
  }
}

module.exports = { breakable, interruptible };
