/**
 * The script that fills the compile cache for the bundles of the dependencies. Its argument is an empty folder.
 *
 * Node saves a module's code before it has run, and V8 compiles a function only at its first call. So each server and
 * worker would compile the same thousands of functions again. This plays a turn with the cache off, and then has Node
 * compile the bundles once more with it on. V8 answers from its memory, with all the functions that were called.
 */

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire, enableCompileCache, flushCompileCache, registerHooks } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { bash, startModel } from "../services/model.ts";
import { BUNDLES, COMPILED } from "./setup.ts";

const FOLDER = pathToFileURL(join(BUNDLES, "dependencies")).href;

/** Node keeps a module for each type that it is imported as. */
const AGAIN = { type: "again" };

const EXTENSION = `import * as fs from "node:fs";
export default async function (pi) {
  pi.on("turn_start", async (_event, { cwd }) => void fs.existsSync(cwd));
}`;

const loaded = new Set();
registerHooks({
  load(url, context, next) {
    if (!url.startsWith(FOLDER) || !url.endsWith(".mjs")) return next(url, context);
    loaded.add(url);
    return { format: "module", source: readFileSync(new URL(url)), shortCircuit: true };
  },
});

await playTurn(process.argv[2]);

// Compiling is all that is wanted. A module whose imports fail does not run a second time.
registerHooks({
  resolve(specifier, context, next) {
    if (context.parentURL.startsWith(FOLDER)) throw new Error("Not to be run.");
    return next(specifier, context);
  },
});
delete process.env.NODE_DISABLE_COMPILE_CACHE;
enableCompileCache(COMPILED);
await Promise.allSettled([...loaded].map((url) => import(url, { with: AGAIN })));
// These are CommonJS, and do no harm by running again. Among them is the Babel with which pi reads extensions.
const require = createRequire(import.meta.url);
const unbundled = Object.keys(require.cache).filter((path) => /\/node_modules\/(jiti|ws|cbor-x)\/.*\.c?js$/.test(path));
for (const path of unbundled) delete require.cache[path];
for (const path of unbundled) require(path);
flushCompileCache();
process.exit();

async function playTurn(folder) {
  const [{ createServer }, { connect }] = await Promise.all([import("pi-pier"), import("pi-pier/client")]);
  const model = await startModel();
  Object.assign(process.env, { OPENAI_COMPATIBLE_BASE_URL: model.url, OPENAI_COMPATIBLE_MODEL: "scripted" });
  const extensions = join(process.env.PI_CODING_AGENT_DIR, "extensions");
  mkdirSync(extensions, { recursive: true });
  writeFileSync(join(extensions, "warm.js"), EXTENSION);
  const places = { dataDir: join(folder, "data"), workspaces: [folder] };
  const server = await createServer({ ...places, port: 0, workers: false, checkpoints: false, logLevel: "silent" });
  const client = await connect({ url: await server.listen(), token: server.token });
  const session = await client.create();
  model.reply(bash("true"));
  await session.prompt("Go");
  await session.settled();
  client.close();
  await server.close();
}
