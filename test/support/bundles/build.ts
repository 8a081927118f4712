/**
 * The script that makes the bundles for `npm test`. Its argument is `dependencies` or `programs`.
 *
 * The tests start hundreds of servers and workers, and most of each start goes to finding and reading well over a
 * thousand small modules. `hook.cjs` gives a process these bundles instead.
 */

import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "vite";
import { BUNDLES } from "./setup.ts";

const MANIFEST = import.meta.resolve("pi-pier/package.json");
const PI = import.meta.resolve("@earendil-works/pi-coding-agent");

/**
 * Every way into the bundled packages, for Pier and for extensions. A module that is imported by any other way is
 * loaded from its own file, as a second copy.
 */
const ENTRIES = [
  "@anthropic-ai/sandbox-runtime",
  "@earendil-works/pi-agent-core",
  "@earendil-works/pi-ai",
  "@earendil-works/pi-ai/api/openai-completions.lazy",
  "@earendil-works/pi-ai/models",
  "@earendil-works/pi-ai/oauth",
  "@earendil-works/pi-ai/providers/all",
  "@earendil-works/pi-coding-agent",
  "@earendil-works/pi-tui",
  new URL("core/extensions/pi-ai-extension-view.js", PI).href,
  new URL("core/http-dispatcher.js", PI).href,
  new URL("extensions/index.js", PI).href,
  "@fastify/cors",
  "@fastify/helmet",
  "@fastify/rate-limit",
  "@fastify/static",
  "@fastify/swagger",
  "@nats-io/transport-node",
  "diff",
  "fastify",
  "kysely",
  "prom-client",
  "typebox",
  "typebox/compile",
  "typebox/value",
].map((specifier) => import.meta.resolve(specifier));

/** These load files that a bundler cannot follow, or are the SDKs of providers, which few tests need. */
const LEFT_OUT = /^(jiti|ws|@silvia-odwyer\/|@aws-sdk\/|@smithy\/|@google\/|highlight\.js\/lib\/index)/;

/** What Pier's processes run, besides the command, which is a bundle already. The packages that these import stay outside their bundles. */
const PROGRAMS = {
  worker: "dist/server/workers/process/serve.js",
  supervisor: "dist/server/sandbox/inside/main.js",
};

const ENTRY_PREFIX = "\0entry:";

const part = process.argv[2];
const folder = join(BUNDLES, part);
const standIns = part === "programs" ? await bundlePrograms() : await bundleDependencies();
writeFileSync(join(folder, "stand-ins.json"), JSON.stringify(standIns));

async function bundlePrograms() {
  const standIns = {};
  for (const [name, path] of Object.entries(PROGRAMS)) {
    const url = new URL(path, MANIFEST);
    await bundle(join(folder, name), { input: { main: fileURLToPath(url) }, external: /^[^./\0]/ });
    standIns[url.href] = `export * from ${JSON.stringify(pathToFileURL(join(folder, name, "main.mjs")).href)};`;
  }
  return standIns;
}

async function bundleDependencies() {
  const input = {};
  const sources = new Map();
  const standIns = {};
  for (const [index, url] of ENTRIES.entries()) {
    // `export *` would leave out the default, and the names that Node finds in a CommonJS module.
    const names = Object.keys(await import(url)).filter((name) => name !== "module.exports");
    const exportFrom = (path) => `export { ${names.join(", ")} } from ${JSON.stringify(path)};`;
    input[`entry-${index}`] = ENTRY_PREFIX + index;
    sources.set(ENTRY_PREFIX + index, exportFrom(fileURLToPath(url)));
    standIns[url] = exportFrom(pathToFileURL(join(folder, `entry-${index}.mjs`)).href);
  }

  const entries = {
    name: "entries",
    resolveId: (id) => (sources.has(id) ? id : null),
    load: (id) => sources.get(id),
  };
  await bundle(folder, { input, external: LEFT_OUT }, [entries]);
  return standIns;
}

async function bundle(outDir, { input, external }, plugins = []) {
  await build({
    configFile: false,
    publicDir: false,
    logLevel: "error",
    plugins: [...plugins, { name: "locations", transform: keepLocation }],
    // Choose the files that Node would, and not those meant for bundlers.
    ssr: { noExternal: true, resolve: { conditions: ["node"], mainFields: ["main"] } },
    build: {
      ssr: true,
      target: "esnext",
      outDir,
      emptyOutDir: true,
      reportCompressedSize: false,
      rolldownOptions: {
        input,
        external,
        output: { entryFileNames: "[name].mjs", chunkFileNames: "[name].mjs", keepNames: true, comments: false },
      },
    },
  });
}

/** A module must still find the files that are beside its original, as pi does its themes and its package.json. */
function keepLocation(source, path) {
  if (!/\.[cm]?js$/.test(path)) return null;
  const located = source
    .replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path).href))
    .replaceAll('import.meta.resolve("pi-pier/package.json")', JSON.stringify(MANIFEST));
  const usesDirname = /\b__dirname\b/.test(source) && !/(const|let|var) __dirname\b/.test(source);
  return usesDirname ? located.replace(/\b__dirname\b/g, JSON.stringify(dirname(path))) : located;
}
