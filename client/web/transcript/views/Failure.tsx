/** A failed request to the model: where it failed, what the error means, and what to do next. */

import { CircleAlert } from "lucide-react";
import type { JSX, ReactNode } from "react";
import { isEmptyReply, type Session } from "../../../index.ts";
import { settleTrust } from "../../composer/questions.tsx";
import { useRights, useSession, useSessionPart, useSnapshot } from "../../state/context.ts";
import { modelsScreenOpen } from "../../state/models.ts";
import { Button } from "../../ui/Button.tsx";
import { clock, count } from "../../util/format.ts";
import { type Explanation, explain, explainReply, isAboutKey, providerMessage } from "../rows/explanations.ts";
import type { FailureRow } from "../rows/types.ts";
import { Card } from "./Card.tsx";

type Attempt = FailureRow["latest"];

export function Failure({ row: { key, earlier, latest, recovered } }: { row: FailureRow }): JSX.Element {
  const isNewest = useSessionPart((session) => newestTurn(session) === latest.id);
  const attempts = [...earlier, latest];
  const explanation = explainReply(latest);
  const details = attempts.map((attempt) => <AttemptDetails key={attempt.id} attempt={attempt} />);

  if (recovered) {
    const heading = (
      <>
        <span>{count(attempts.length, "failed attempt")}</span>
        <span className="subject">{explanation.title}</span>
      </>
    );
    return (
      <Card id={key} className="attempts recovered" heading={heading}>
        {details}
      </Card>
    );
  }

  const heading = <span>{earlier.length > 0 ? `Details of ${attempts.length} attempts` : "Details"}</span>;
  return (
    <Explained explanation={explanation} error={latest.error ?? ""} mild={isEmptyReply(latest)}>
      {isNewest && <WayOn item={latest.id} explanation={explanation} />}
      <Card id={key} className="attempts" heading={heading}>
        {details}
      </Card>
    </Explained>
  );
}

/** A compaction or a branch summary that failed with a provider's error. There is no reply to retry. */
export function SummaryFailure({ id, lead, error }: { id: string; lead: string; error: string }): JSX.Element {
  const explanation = explain(error);
  return (
    <Explained explanation={{ ...explanation, meaning: `${lead} ${explanation.meaning}` }} error={error}>
      <p>
        {explanation.advice} <ModelsButton explanation={explanation} />
      </p>
      <Card id={id} className="attempts" heading={<span>Details</span>}>
        <pre tabIndex={0}>{error}</pre>
      </Card>
    </Explained>
  );
}

interface ExplainedProps {
  explanation: Explanation;
  error: string;
  /** Nothing may be wrong, so the failure is not styled as an error. */
  mild?: boolean;
  children: ReactNode;
}

function Explained({ explanation: { source, title, meaning }, error, mild, children }: ExplainedProps): JSX.Element {
  const message = providerMessage(error);
  return (
    <article className={mild ? "failure mild" : "failure"} aria-label={title}>
      <header>
        <CircleAlert size={16} />
        <strong>{title}</strong>
        <span className="tag">{source}</span>
      </header>
      <p>{meaning}</p>
      {message && <blockquote>{message}</blockquote>}
      {children}
    </article>
  );
}

function WayOn({ item, explanation }: { item: string; explanation: Explanation }): JSX.Element | null {
  const session = useSession();
  const { ownsHost, drivesHere } = useRights();
  const { run, paused, queue } = useSnapshot();
  // During a run, the activity line already says what is being done about the failure.
  if (run) return null;
  const retry = async (): Promise<unknown> => (await settleTrust(session, ownsHost)) && session.retry(item);
  const queueFollows = queue.length > 0 && paused !== "aborted";
  return (
    <>
      <p>{explanation.advice}</p>
      {drivesHere && (
        <p className="retry">
          <Button label="Retry" className="primary" act={retry} />
          <ModelsButton explanation={explanation} />
          {queueFollows && <small>If it works, the queue runs next.</small>}
        </p>
      )}
    </>
  );
}

/** A terminal that holds the session has keys of its own, which the Models screen does not reach. */
function ModelsButton({ explanation }: { explanation: Explanation }): JSX.Element | null {
  const { admin, drivesHere } = useRights();
  if (!admin || !drivesHere || !isAboutKey(explanation)) return null;
  return (
    <button type="button" onClick={() => modelsScreenOpen.set(true)}>
      Set up models
    </button>
  );
}

function AttemptDetails({ attempt: { time, model, error, content } }: { attempt: Attempt }): JSX.Element {
  const written = content.flatMap((block) => {
    if (block.type === "image") return [];
    return block.type === "toolCall" ? `${block.name} ${block.text} (not run)` : block.text.trim() || [];
  });
  return (
    <div className="attempt">
      <small>{`${clock(time)} · ${model}`}</small>
      {error && <pre tabIndex={0}>{error}</pre>}
      {written.length > 0 && (
        <>
          <small>It had written</small>
          <pre tabIndex={0}>{written.join("\n\n")}</pre>
        </>
      )}
    </div>
  );
}

/** The id of the newest item that is part of the exchange with the model. Only that one can be retried. */
function newestTurn({ view }: Session): string | undefined {
  return view.items.findLast(({ kind }) => kind === "user" || kind === "assistant" || kind === "tool")?.id;
}
