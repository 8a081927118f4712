/**
 * Has this process import the bundles that `build.ts` made, in place of the dependencies' own files.
 * Only what a file holds is replaced, so resolving a name still gives the real path.
 */

const { registerHooks } = require("node:module");
const standIns = require("../../../.bundled/stand-ins.json");

registerHooks({
  load(url, context, next) {
    const source = standIns[url];
    // A stand-in is an ES module, so `require` would get a namespace where it expects a CommonJS module's exports.
    if (!source || (context.format !== "module" && context.conditions.includes("require"))) return next(url, context);
    return { format: "module", source, shortCircuit: true };
  },
});
