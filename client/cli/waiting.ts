/** Waits for a session to reach some state. */

import type { Session, View } from "../index.ts";

/** Resolves once `holds` is true of the view. Rejects if the session stops updating. */
export function untilView(session: Session, holds: (view: View) => boolean): Promise<void> {
  return new Promise((resolve, reject) => {
    const check = (): void => {
      if (!session.error && !holds(session.view)) return;
      unsubscribe();
      if (session.error) reject(session.error);
      else resolve();
    };
    const unsubscribe = session.subscribe(check);
    check();
  });
}

/** Whether the view's items lead to its head with none missing between them. */
export function isUnbroken({ items, gaps, head }: View): boolean {
  return gaps.length === 0 && (items.at(-1)?.id ?? null) === head;
}
