/** `pi-pier`: the server. */

export { type ErrorCode, PierError } from "../protocol/errors.ts";
export type { MemberGrant } from "./access/member.ts";
export type { Authenticate, Grant } from "./access/principal.ts";
export { createServer } from "./create-server.ts";
export type { ServerOptions } from "./options.ts";
export { type PluginOptions, pierPlugin } from "./plugin.ts";
export type { PierServer } from "./server.ts";
