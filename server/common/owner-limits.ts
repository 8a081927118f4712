import type { PierError } from "../../protocol/errors.ts";
import type { Directories } from "./directories.ts";

/** What an account allows its sessions, whoever drives them. The answers change when the account does. */
export interface OwnerLimits {
  /** Differs whenever any of the answers may. */
  readonly version: string;
  readonly directories: Directories;
  /** The person is an admin, or is trusted with the host. */
  readonly hasHost: boolean;
  readonly needsSandbox: boolean;
  /** The error that refuses calls to models, once the month's budget is spent. */
  readonly budgetReached: PierError | undefined;
  mayCall(model: { provider: string; id: string }): boolean;
  /** Call this when a cost has been stored. Never rejects. */
  charged(): Promise<void>;
}
