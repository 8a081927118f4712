/** An agent that could not start, or whose process has gone. */

import { CircleAlert } from "lucide-react";
import type { JSX } from "react";

const TITLE = "The agent failed";

/** @param text What happened. After a blank line, the end of the process's stderr may follow. */
export function AgentFailure({ text }: { text: string }): JSX.Element {
  const [account, ...output] = text.split("\n\n");
  return (
    <article className="failure agent" aria-label={TITLE}>
      <header>
        <CircleAlert size={16} />
        <strong>{TITLE}</strong>
      </header>
      <p>{account}</p>
      {output.length > 0 && <pre tabIndex={0}>{output.join("\n\n")}</pre>}
    </article>
  );
}
