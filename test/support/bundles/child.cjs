/** Prepares a process that a test starts. This runs from a copy beside the bundles. */

const { enableCompileCache } = require("node:module");
const { join } = require("node:path");
const { setFlagsFromString } = require("node:v8");

console.Console ??= globalThis.ConsoleOfSnapshot;
delete globalThis.ConsoleOfSnapshot;

for (const flag of require("./node/flags.json")) setFlagsFromString(flag);
// After the flags, since Node keeps a cache for each set of them. A sandbox can read this folder, and not the usual.
enableCompileCache(join(__dirname, "compiled"));
require("./hook.cjs");
