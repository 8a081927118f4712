/** `pi-pier/react`: hooks on the client library. */

export { type SessionState, useSession } from "./attaching.ts";
export { type PierState, usePier } from "./connecting.ts";
export { useSessionList, useSessionPart, useStatus, useView, type ViewOptions } from "./watching.ts";
