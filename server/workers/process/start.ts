/** The script that a worker process runs. */

import { access } from "node:fs/promises";
import { enableCompileCache, flushCompileCache } from "node:module";
import { Worker } from "node:worker_threads";

// A signal to every process of a service must not end a worker before the server has drained it.
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
// As in pi's command.
process.emitWarning = () => {};

// libuv reads UV_THREADPOOL_SIZE when it first needs a thread, and the server is about to replace the environment.
await access(process.execPath);

enableCompileCache();
const watchdog = new Worker(new URL("watchdog.js", import.meta.url), { execArgv: [], env: {} });
const { serve } = await import("./serve.ts");
// Node would write the cache at exit, but a worker ends by being killed.
flushCompileCache();
serve(watchdog);
