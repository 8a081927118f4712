/** Prepares a process that a test starts. This runs from a copy beside the bundles. */

const { enableCompileCache } = require("node:module");
const { join } = require("node:path");
const { setFlagsFromString } = require("node:v8");
const { isMainThread } = require("node:worker_threads");

console.Console ??= globalThis.ConsoleOfSnapshot;
delete globalThis.ConsoleOfSnapshot;

// A thread runs this too, but flags hold for its whole process, which may be one that runs tests for minutes.
if (isMainThread) for (const flag of require("./node/flags.json")) setFlagsFromString(flag);
// After the flags, since Node keeps a cache for each set of them. A sandbox can read this folder, and not the usual.
enableCompileCache(join(__dirname, "compiled"));
require("./hook.cjs");
