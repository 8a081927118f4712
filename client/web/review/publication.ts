/** A session's commit, push or take-out that is under way, or that git has refused. It outlasts the dialog that started it. */

import { type BranchStatus, PierError, type Session } from "../../index.ts";
import { reviewSince } from "../state/panels.ts";
import { toast } from "../state/toasts.ts";
import { Signal } from "../util/signal.ts";

type Reported = NonNullable<BranchStatus["publication"]>;

export type PublicationState = Omit<Reported, "action"> & { action: Reported["action"] | "take-out" };

export class Publication extends Signal<PublicationState | undefined> {
  private static readonly all = new Map<string, Publication>();
  /** This tab is waiting for an answer, and so knows better than a reading that the server made earlier. */
  private waiting = false;

  static of(session: string): Publication {
    const publication = Publication.all.get(session) ?? new Publication(undefined);
    Publication.all.set(session, publication);
    return publication;
  }

  /** Resolves with undefined if git refuses. */
  async run<Value>(action: PublicationState["action"], work: () => Promise<Value>): Promise<Value | undefined> {
    let refused: PublicationState | undefined;
    this.waiting = true;
    this.set({ action });
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof PierError) || error.code !== "git_refused") throw error;
      refused = { action, refusal: error.message };
      if (reviewSince.get() === undefined) toast(`git refused the ${action}. The review shows why.`, "error");
      return undefined;
    } finally {
      this.waiting = false;
      this.set(refused);
    }
  }

  /** The server knows of what was started in another tab, or before a reload. */
  learn(publication: PublicationState | undefined): void {
    if (!this.waiting) this.set(publication);
  }
}

export function isUnderWay(state: PublicationState | undefined): boolean {
  return state !== undefined && state.refusal === undefined;
}

export async function readBranch(session: Session): Promise<BranchStatus> {
  const status = await session.files.branch();
  const { publication } = status;
  // The server reports a take-out as a push, and a sandbox has no other.
  const isTakeOut = session.snapshot.sandbox && publication?.action === "push";
  Publication.of(session.id).learn(isTakeOut ? { ...publication, action: "take-out" } : publication);
  return status;
}
