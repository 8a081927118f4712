/** Loaded into Pier's process, to report its memory after a collection, and the longest that its thread was held. */

const { monitorEventLoopDelay } = require("node:perf_hooks");

const delays = monitorEventLoopDelay({ resolution: 1 });

process.on("message", (wanted) => (wanted === "block" ? reportLongestBlock() : reportMemory()));

/** Since it was last asked. Watching costs CPU, so it begins only at the first question. */
function reportLongestBlock() {
  delays.enable();
  setTimeout(() => {
    process.send(delays.max / 1e6);
    delays.reset();
  }, 20);
}

function reportMemory() {
  globalThis.gc();
  // Buffers are freed a moment after their objects.
  setTimeout(() => {
    globalThis.gc({ type: "major", execution: "sync", flavor: "last-resort" });
    setTimeout(() => process.send(process.memoryUsage()), 500);
  }, 100);
}
