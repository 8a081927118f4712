/** Loaded into Pier's process, to report its memory after a collection. */

process.on("message", () => {
  globalThis.gc();
  // Buffers are freed a moment after their objects.
  setTimeout(() => {
    globalThis.gc({ type: "major", execution: "sync", flavor: "last-resort" });
    setTimeout(() => process.send(process.memoryUsage()), 500);
  }, 100);
});
