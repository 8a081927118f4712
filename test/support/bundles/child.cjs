/** Prepares a process that a test starts. This runs from a copy beside the bundles. */

const { enableCompileCache } = require("node:module");
const { join } = require("node:path");
const { setFlagsFromString } = require("node:v8");

// Such a process ends before optimised code has paid for its compilation.
setFlagsFromString("--no-turbofan");
setFlagsFromString("--no-maglev");
// After the flags, since Node keeps a cache for each set of them. A sandbox can read this folder, and not the usual.
enableCompileCache(join(__dirname, "compiled"));
require("./hook.cjs");
