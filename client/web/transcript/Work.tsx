/** The rows that show work: a tool call, a person's shell command, and the fold that holds a turn's calls. */

import { Check, ChevronRight, LoaderCircle, X } from "lucide-react";
import { type JSX, use } from "react";
import { useNow, useRights, useSession, useSessionPart } from "../state/context.ts";
import { baseName, count, duration, seconds } from "../state/format.ts";
import { attempt } from "../state/toasts.ts";
import { Terminal } from "../text/Terminal.tsx";
import { Card } from "./Card.tsx";
import { changedFile, subjectOf } from "./calls.ts";
import { MemoryContext } from "./memory.ts";
import type { FoldRow, LiveOutput, Row, ToolRow } from "./rows.ts";
import { Input, Output, ToolBody } from "./ToolBody.tsx";

const NAMED_FILES = 4;

export function ToolCard({ row, live }: { row: ToolRow; live: LiveOutput | undefined }): JSX.Element {
  const { key, name, callId, input, result } = row;
  const asking = useSessionPart(({ snapshot }) => snapshot.dialogs.some((dialog) => dialog.callId === callId));
  const status = result ? (result.failed ? "failed" : "done") : live?.status;
  const heading = (
    <>
      <strong>{name}</strong>
      <span className="subject">{subjectOf(input.text)}</span>
      {result?.durationMs !== undefined && <small>{duration(result.durationMs)}</small>}
      {asking && !result ? <small>Waiting for approval</small> : <Outcome status={status} since={live?.time} />}
    </>
  );
  const printing = !result && Boolean(live?.content[0]?.text);
  return (
    <Card id={key} className="tool" heading={heading} openByItself={printing}>
      <ToolBody name={name} input={input} result={result} live={live} />
    </Card>
  );
}

export function ShellCard({ row: { key, shown } }: { row: Extract<Row, { type: "shell" }> }): JSX.Element {
  const session = useSession();
  const { drives } = useRights();
  const live = "status" in shown ? shown : undefined;
  const done = "status" in shown ? undefined : shown;
  const [typed, output] = done?.content.filter((block) => block.type === "text") ?? [];
  const command = live?.command ?? typed?.text ?? "";
  const notes = [shown.by?.name, done?.excluded && "hidden from the model", done?.exitCode && `exit ${done.exitCode}`];
  const heading = (
    <>
      <strong>!</strong>
      <span className="subject">{command}</span>
      <small>{notes.filter(Boolean).join(" · ")}</small>
      <Outcome status={live?.status ?? (done?.exitCode === 0 ? "done" : "failed")} since={live?.time} />
    </>
  );
  return (
    <>
      <Card id={key} className="tool" heading={heading} openByItself>
        {/[\n]|.{60}/.test(command) && <Input name="bash" json={JSON.stringify({ command })} />}
        {output && <Output text={output} />}
        {live?.content[0]?.text && <Terminal text={live.content[0].text} />}
      </Card>
      {drives && live?.status === "running" && (
        <button type="button" className="more" onClick={() => attempt(session.abortShell(live.id))}>
          Stop command
        </button>
      )}
    </>
  );
}

export function Fold({ row: { key, members, open } }: { row: FoldRow }): JSX.Element {
  const memory = use(MemoryContext);
  const calls = members.filter((row) => row.type === "tool");
  const files = [...new Set(calls.flatMap((call) => changedFile(call) ?? []))];
  const failures = calls.filter((call) => call.result?.failed).length;
  const elapsed = (calls.at(-1)?.result?.time ?? 0) - (members[0]?.item?.time ?? 0);
  const more = files.length > NAMED_FILES ? ` and ${files.length - NAMED_FILES} more` : "";
  return (
    <button type="button" className="card-heading fold" aria-expanded={open} onClick={() => memory.choose(key, !open)}>
      <ChevronRight size={14} className="chevron" />
      <span>
        {count(calls.length, "tool call")}
        {failures > 0 && `, ${failures} failed`}
        {elapsed >= 1000 && ` in ${seconds(elapsed)}`}
        {files.length > 0 && " · changed "}
        <b title={files.join("\n")}>{files.slice(0, NAMED_FILES).map(baseName).join(", ")}</b>
        {more}
      </span>
    </button>
  );
}

/** While the server is out of reach nothing spins or counts, since it may be over. */
function Outcome({
  status,
  since,
}: {
  status: LiveOutput["status"] | undefined;
  since: number | undefined;
}): JSX.Element | null {
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const now = useNow(status === "running" && confirmed);
  if (status === "done") return <Check size={15} className="good" role="img" aria-label="Done" />;
  if (status === "failed") return <X size={15} className="bad" role="img" aria-label="Failed" />;
  if (status === undefined) return null;
  if (!confirmed) return <small>Unconfirmed</small>;
  return (
    <>
      <small>{seconds(now - (since ?? now))}</small>
      <LoaderCircle size={15} className="spin" role="img" aria-label="Running" />
    </>
  );
}
