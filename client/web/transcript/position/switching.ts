/** Moves the session to another branch, and keeps the branch switcher at the same position on the screen. */

import { type RefObject, useState } from "react";
import { useSession } from "../../state/context.ts";
import { loadBackTo, type Source } from "../source.ts";
import type { Step } from "../views/Branches.tsx";
import type { Arrival } from "./arrival.ts";
import { drawnIn, rowsIn, topIn } from "./scrolling.ts";

type Switch = (fromRow: string, item: string, step: Step) => Promise<void>;

/**
 * Returns the source to draw, and a function that switches branch. The old branch is drawn until the new branch has
 * loaded as far back as its switcher.
 */
export function useSwitching(
  ref: RefObject<HTMLElement | null>,
  source: Source,
  excerpt: boolean,
  arrive: (next: Arrival) => void,
): [Source, Switch] {
  const session = useSession();
  const [leaving, setLeaving] = useState<Source>();
  const go: Switch = async (fromRow, item, step) => {
    const { branch } = session.snapshot;
    await session.navigate(item, { tip: true });
    // An extension can refuse the move. From an excerpt, the step may be to the branch that the session is already on.
    if (session.snapshot.branch === branch && !excerpt) return;
    const loaded = await loadBackTo(session, item);
    const box = ref.current;
    if (!box) return;
    const row = rowsIn(box).find(({ dataset }) => dataset.row === fromRow);
    const top = row ? Math.max(0, topIn(box, row)) : 0;
    const at = { item, top, drawn: drawnIn(box), excerpt: !loaded };
    arrive({ at, excerptAround: loaded ? undefined : item, step });
  };
  const switchBranch: Switch = (...to) => {
    setLeaving(source);
    return go(...to).finally(() => setLeaving(undefined));
  };
  return [leaving ?? source, switchBranch];
}
