/** The names of what can go wrong, and the close codes that tell a client whether to come back. */

import { LIMITS } from "./limits.ts";

/** A refused command. The connection stays open. */
type CommandErrorCode =
  | "unknown_command"
  | "invalid_request"
  | "forbidden"
  | "not_found"
  | "already_answered"
  | "spending_cap"
  | "unknown_model"
  | "bad_directory"
  | "busy"
  | "held"
  | "too_large"
  | "queue_full"
  | "too_many_attachments"
  | "too_many_requests"
  | "rate_limited"
  | "bad_file"
  | "bad_configuration"
  | "key_conflict"
  | "unsaved"
  | "changed"
  | "git_refused"
  | "storage_failed"
  | "unavailable"
  | "shutting_down"
  | "internal";

/** A breach of the protocol. The server sends the code in an `error` message and closes the connection. */
type ConnectionErrorCode = "malformed_frame" | "frame_too_large" | "out_of_order" | "unsupported_version" | "timeout";

/** The person's rights have changed. The server closes the connection, and the next one has the new rights. */
type RightsErrorCode = "access_changed";

/** A refusal over HTTP, before any upgrade. */
type HttpErrorCode =
  "unauthorized" | "forbidden_host" | "forbidden_origin" | "upgrade_required" | "too_many_connections";

/** The end of a stream of raw events. */
type StreamErrorCode = "too_slow" | "run_failed";

/** A chat channel's refusal. */
type ChannelErrorCode = "bad_signature" | "stale_timestamp" | "undeclared_part";

/** Raised locally and never sent. */
type LocalErrorCode = "unreachable" | "closed" | "withdrawn";

export type ErrorCode =
  | CommandErrorCode
  | ConnectionErrorCode
  | RightsErrorCode
  | HttpErrorCode
  | StreamErrorCode
  | ChannelErrorCode
  | LocalErrorCode;

/** An expected failure, with a code for programs and a message that tells a person what to do. */
export class PierError extends Error {
  override readonly name = "PierError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The text of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** 4000 to 4499 ask the client to reconnect; 4500 to 4999 ask it to stop. */
export const CLOSE_CODES = {
  shutting_down: 4000,
  timeout: 4001,
  internal: 4002,
  too_slow: 4003,
  access_changed: 4004,
  malformed_frame: 4500,
  frame_too_large: 4501,
  out_of_order: 4502,
  unsupported_version: 4503,
  unauthorized: 4504,
} as const satisfies Partial<Record<ErrorCode, number>>;

/** Whether reconnecting can help. This is true for every standard WebSocket close code. */
export function shouldReconnect(closeCode: number): boolean {
  return closeCode < 4500;
}

/** Shared by the client and the server, so that the message is the same whichever notices first. */
export function fileTooLarge(): PierError {
  return new PierError(
    "too_large",
    `The file is larger than ${LIMITS.importBytes / 2 ** 20} MiB, the most that is imported.`,
  );
}
