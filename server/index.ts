/** `pi-pier`: the server. */

export { type ErrorCode, PierError } from "../protocol/errors.ts";
export type { ServerOptions } from "./options.ts";
export { createServer, type PierServer } from "./server.ts";
