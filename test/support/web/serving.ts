/** Serves a page of a test's or an example's own. */

import { build, preview } from "vite";
import { onTestFinished } from "vitest";
import { temporaryDirectory } from "../files.ts";

/** Uses React's development build, since only there does StrictMode run effects twice. Resolves with the origin. */
export async function servePage(root) {
  const config = {
    root,
    configFile: false,
    logLevel: "error",
    define: { "process.env.NODE_ENV": '"development"' },
    build: { outDir: temporaryDirectory(), minify: false },
    preview: { host: "127.0.0.1", port: 0 },
  };
  await build(config);
  const server = await preview(config);
  onTestFinished(() => server.close());
  return `http://127.0.0.1:${server.httpServer.address().port}`;
}
