/** Refusals that several parts of the server give, so that each is worded once. */

import { messageOf, PierError } from "../../protocol/errors.ts";
import type { Log } from "./log.ts";

export function misconfigured(message: string, cause?: unknown): PierError {
  return new PierError("bad_configuration", message, { cause });
}

export function shuttingDown(): PierError {
  return new PierError("shutting_down", "The server is shutting down. Send this again when it is back.");
}

export function busy(): PierError {
  return new PierError("busy", "The agent is running. Wait for it, or stop it first.");
}

export function held({ machine }: { machine: string }): PierError {
  const advice = "Do it there, or take the session over first.";
  return new PierError(
    "held",
    `That cannot be done here while pi's terminal on ${machine} holds the session. ${advice}`,
  );
}

export function noSuchSession(id: string): PierError {
  return new PierError("not_found", `There is no session ${JSON.stringify(id)}. List the sessions to see their ids.`);
}

export function deleted(): PierError {
  return new PierError("not_found", "The session was deleted.");
}

/** Rethrows a database's error as `storage_failed`. */
export function storageFailed(cause: unknown): never {
  if (cause instanceof PierError) throw cause;
  const advice = "Check that the data directory has free space and is writable, then try again.";
  throw new PierError("storage_failed", `Could not write to the database: ${messageOf(cause)}. ${advice}`, { cause });
}

/** Any error but a `PierError` is the server's fault. Its details go to the log, and the client gets `internal`. */
export function forClient(error: unknown, log: Log): PierError {
  if (error instanceof PierError) return error;
  log.error({ err: error }, "a request failed");
  return new PierError("internal", "The server failed unexpectedly. Its log has the details.");
}

export function modelNotAllowed(name: string): PierError {
  return new PierError("unknown_model", `This account may not use ${name}. Choose another model, or ask an admin.`);
}
