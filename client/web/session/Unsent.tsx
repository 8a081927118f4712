import type { JSX } from "react";
import { Draft } from "../composer/draft.ts";
import { messageIn, sessionOf, useOutbox } from "../composer/pending.ts";
import { useSignal } from "../util/signal.ts";

/** What the person wrote for a session that turns out to be gone, so that they can copy it. */
export function Unsent({ session }: { session: string }): JSX.Element | null {
  const commands = useOutbox().filter((command) => sessionOf(command) === session);
  const draft = useSignal(Draft.of(session));
  const texts = [...commands.map((command) => messageIn(command)?.text), draft.text].filter(Boolean);
  if (texts.length === 0) return null;
  return (
    <label className="stack">
      This was not sent.
      <textarea readOnly rows={4} value={texts.join("\n\n")} />
    </label>
  );
}
