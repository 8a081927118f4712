import type { JSX, ReactNode } from "react";
import type { Session } from "../../index.ts";
import { openOverlay, overlay } from "../state/overlay.ts";
import { Ask } from "../ui/Ask.tsx";

export function MoveDialog({ session, next }: { session: Session; next: ReactNode }): JSX.Element {
  const move = async (): Promise<boolean> => {
    const asking = overlay.get();
    await session.sandbox.enter();
    // By now this dialog may have been hidden, and another opened.
    if (next && overlay.get() === asking) openOverlay(next);
    return !next;
  };
  return (
    <Ask title="Move into a sandbox?" verb="Move" onSubmit={move}>
      <p>
        The session gets a clone of the project, with the files that are not committed, but without ignored ones such as{" "}
        <code>.env</code>. From then on it cannot read your other files or keys, and reaches only the domains that you
        allow.
      </p>
      <p>
        Its commits come back when you take them out, from the review. Its terminals close, and it cannot move back.
      </p>
    </Ask>
  );
}
