import type { PierError } from "../../protocol/errors.ts";
import type { Actor } from "../../protocol/people.ts";
import type { Directories } from "./directories.ts";

export interface GitAuthor {
  name: string;
  email: string;
}

/** What an account allows its sessions, whoever drives them. The answers change when the account does. */
export interface OwnerLimits {
  /** Differs whenever any of the answers may. */
  readonly version: string;
  readonly directories: Directories;
  /** The person is an admin, or is trusted with the host. */
  readonly hasHost: boolean;
  readonly needsSandbox: boolean;
  /** Who commits in the account's sandboxes. */
  readonly gitAuthor: GitAuthor;
  /** The error that refuses calls to models, once the month's budget is spent. */
  readonly budgetReached: PierError | undefined;
  mayCall(model: { provider: string; id: string }): boolean;
  /** For a command that the person sent before they were removed, and that has waited for its turn. */
  assertNotRemoved(sender: Actor): void;
  /** Call this when a cost has been stored. Never rejects. */
  charged(): Promise<void>;
}
