/** Pier as a program embeds it, with pi in the server's own process. It takes the arguments of `pier serve --port N`. */

import { tuneRuntime } from "../../dist/bin/runtime.js";

const loaded = tuneRuntime();
const { createServer } = await import("../../dist/server/index.js");
const server = await createServer({ port: Number(process.argv.at(-1)), workers: false });
await server.listen();
loaded();
