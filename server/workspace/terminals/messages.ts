/** What the server and a session's terminal process say to each other. */

import type { TerminalSize } from "../../../protocol/workspace/terminals.ts";

/** What a reader gets. `position` is what it gives as `after` next time. */
export type Reading =
  /** With `size`, `data` is a snapshot. */
  { ended: false; position: number; data: string; size?: TerminalSize } | { ended: true; exitCode: number | null };

export type ToProcess = { terminal: string } & (
  | { type: "open"; request: number; cwd: string; size: TerminalSize }
  | { type: "read"; request: number; after: number | undefined }
  | { type: "write"; data: string }
  | { type: "resize"; size: TerminalSize }
  | { type: "close" }
);

export type FromProcess =
  { type: "answer"; request: number; reading?: Reading; error?: string } | { type: "ended"; terminal: string };
