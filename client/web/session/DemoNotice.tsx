import { type JSX, type ReactNode, useEffect } from "react";
import { useRights } from "../state/context.ts";
import { usePoll } from "../state/loading.ts";
import { forgetModels, modelsScreenOpen } from "../state/models.ts";

const REREAD_MS = 60_000;

/** Says that there is only the demo, and offers the owner the Models screen. */
export function DemoNotice({ children }: { children: ReactNode }): JSX.Element {
  const { admin } = useRights();
  // A model may be set up in another tab, or in pi.
  const polls = usePoll(REREAD_MS);
  useEffect(() => {
    if (polls > 0) forgetModels();
  }, [polls]);

  return (
    <p className="callout">
      <span>{children}</span>
      {admin && (
        <button type="button" className="primary" onClick={() => modelsScreenOpen.set(true)}>
          Set up a model
        </button>
      )}
    </p>
  );
}
