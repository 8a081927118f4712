/** The outcome of a call or a command, at the end of its heading. */

import { Check, LoaderCircle, X } from "lucide-react";
import type { JSX } from "react";
import { useNow, useSessionPart } from "../../state/context.ts";
import { seconds } from "../../util/format.ts";
import type { Outcome } from "../rows/outcomes.ts";

const WORDS = {
  denied: "Denied",
  notRun: "Not run",
  stopped: "Stopped",
  unfinished: "Did not finish",
  unknown: "Outcome unknown",
};

/** While the server is unreachable there is no spinner or timer, since the call may already have ended. */
export function Status({ outcome, since }: { outcome: Outcome; since: number | undefined }): JSX.Element {
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const now = useNow(outcome === "running" && confirmed);
  if (outcome === "done") return <Check size={15} className="good" role="img" aria-label="Done" />;
  if (outcome === "failed") return <X size={15} className="bad" role="img" aria-label="Failed" />;
  if (outcome !== "running") return <small className="outcome">{WORDS[outcome]}</small>;
  if (!confirmed) return <small>Unconfirmed</small>;
  return (
    <>
      <small>{seconds(now - (since ?? now))}</small>
      <LoaderCircle size={15} className="spin" role="img" aria-label="Running" />
    </>
  );
}
