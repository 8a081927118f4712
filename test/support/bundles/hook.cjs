/**
 * Has this process import the bundles that `build.ts` made, in place of the files that they were made from.
 * Only what a file holds is replaced, so resolving a name still gives the real path.
 * This runs from a copy beside the bundles.
 */

const { registerHooks } = require("node:module");
const standIns = { ...require("./dependencies/stand-ins.json"), ...require("./programs/stand-ins.json") };

registerHooks({
  load(url, context, next) {
    const source = standIns[url];
    // A stand-in is an ES module, so `require` would get a namespace where it expects a CommonJS module's exports.
    if (!source || (context.format !== "module" && context.conditions.includes("require"))) return next(url, context);
    return { format: "module", source, shortCircuit: true };
  },
});
