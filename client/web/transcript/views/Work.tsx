/** The rows that show work: a tool call, a person's shell command, and the fold that holds a turn's calls. */

import { ChevronRight } from "lucide-react";
import { Fragment, type JSX, use } from "react";
import type { Actor } from "../../../index.ts";
import { useRights, useSession, useSessionPart } from "../../state/context.ts";
import { Button } from "../../ui/Button.tsx";
import { Who } from "../../ui/Who.tsx";
import { baseName, count, duration, seconds } from "../../util/format.ts";
import { MemoryContext } from "../memory.ts";
import { changedFile, subjectOf } from "../rows/calls.ts";
import { callOutcome, type Outcome, shellOutcome } from "../rows/outcomes.ts";
import type { FoldRow, LiveOutput, ShellRow, ToolRow } from "../rows/types.ts";
import { Card } from "./Card.tsx";
import { LiveTail, omittedFromShell } from "./Omission.tsx";
import { Status } from "./Status.tsx";
import { Input, Output, ToolBody } from "./ToolBody.tsx";

const NAMED_FILES = 4;

/** Denials come last, because the tally is followed by the names of the people who denied the calls. */
const COUNTED: [Outcome, string][] = [
  ["failed", "failed"],
  ["stopped", "stopped"],
  ["notRun", "not run"],
  ["unknown", "with outcome unknown"],
  ["denied", "denied"],
];

export function ToolCard({ row, live }: { row: ToolRow; live: LiveOutput | undefined }): JSX.Element {
  const { key, name, input, result } = row;
  // Some providers repeat call ids, so `live` may belong to a later call. A call that is over ignores it.
  const current = row.withoutResult ? undefined : live;
  const heading = (
    <>
      <strong>{name}</strong>
      <span className="subject">{subjectOf(input.text)}</span>
      {result?.durationMs !== undefined && <small>{duration(result.durationMs)}</small>}
      <CallStatus row={row} live={current} />
    </>
  );
  const printing = !result && Boolean(current?.content[0]?.text);
  return (
    <Card id={key} className="tool" heading={heading} openByItself={printing}>
      <ToolBody name={name} input={input} result={result} live={current} />
    </Card>
  );
}

function CallStatus({ row, live }: { row: ToolRow; live: LiveOutput | undefined }): JSX.Element | null {
  const asking = useSessionPart(({ snapshot }) => snapshot.dialogs.some(({ callId }) => callId === row.callId));
  const running = useSessionPart(({ snapshot }) => snapshot.run !== null);
  const outcome = callOutcome(row, live);
  if (asking && !row.result && !row.withoutResult) return <small>Waiting for approval</small>;
  if (row.deniedBy) {
    return (
      <small className="outcome person">
        Denied by <Who by={row.deniedBy} />
      </small>
    );
  }
  if (outcome) return <Status outcome={outcome} since={live?.time} />;
  if (!row.item) return null;
  // A session can be imported or forked between a call and its result.
  return running ? <small>Not started</small> : <Status outcome="unknown" since={undefined} />;
}

export function ShellCard({ row }: { row: ShellRow }): JSX.Element {
  const { key, shown } = row;
  const session = useSession();
  const { drives } = useRights();
  const live = "status" in shown ? shown : undefined;
  const done = "status" in shown ? undefined : shown;
  const [typed, output] = done?.content.filter((block) => block.type === "text") ?? [];
  const command = live?.command ?? typed?.text ?? "";
  const notes = [done?.excluded && "hidden from the model", done?.exitCode && `exit ${done.exitCode}`].filter(Boolean);
  const heading = (
    <>
      <strong>!</strong>
      <span className="subject">{command}</span>
      {shown.by && (
        <small className="person">
          <Who by={shown.by} />
        </small>
      )}
      {notes.length > 0 && <small>{notes.join(" · ")}</small>}
      <Status outcome={shellOutcome(row)} since={live?.time} />
    </>
  );
  return (
    <>
      <Card id={key} className="tool" heading={heading} openByItself>
        {/[\n]|.{60}/.test(command) && <Input name="bash" json={JSON.stringify({ command })} />}
        {output && <Output text={output} omitted={(whole) => omittedFromShell(whole, done?.truncated)} />}
        {live?.content[0]?.text && <LiveTail text={live.content[0].text} />}
      </Card>
      {drives && live?.status === "running" && (
        <Button label="Stop command" className="more" act={() => session.abortShell(live.id)} />
      )}
    </>
  );
}

export function Fold({ row: { key, members, open } }: { row: FoldRow }): JSX.Element {
  const memory = use(MemoryContext);
  const calls = members.filter((row) => row.type === "tool");
  const files = [...new Set(calls.flatMap((call) => changedFile(call) ?? []))];
  const elapsed = (calls.at(-1)?.result?.time ?? 0) - (calls[0]?.item?.time ?? 0);
  const more = files.length > NAMED_FILES ? ` and ${files.length - NAMED_FILES} more` : "";
  return (
    <button type="button" className="card-heading fold" aria-expanded={open} onClick={() => memory.choose(key, !open)}>
      <ChevronRight size={14} className="chevron" />
      <span>
        {tally(calls)}
        {deniers(calls).map((by, index) => (
          <Fragment key={index}>
            {index === 0 ? " by " : " and "}
            <Who by={by} />
          </Fragment>
        ))}
        {elapsed >= 1000 && ` · ${seconds(elapsed)}`}
        {files.length > 0 && " · changed "}
        <b title={files.join("\n")}>{files.slice(0, NAMED_FILES).map(baseName).join(", ")}</b>
        {more}
      </span>
    </button>
  );
}

/** Such as "5 tool calls, 1 failed, 2 denied". */
function tally(calls: ToolRow[]): string {
  const outcomes = calls.map((call) => callOutcome(call));
  const parts = COUNTED.flatMap(([outcome, words]) => {
    const { length } = outcomes.filter((one) => one === outcome);
    return length > 0 ? `${length} ${words}` : [];
  });
  return [count(calls.length, "tool call"), ...parts].join(", ");
}

function deniers(calls: ToolRow[]): Actor[] {
  const people = calls.flatMap(({ deniedBy }) => deniedBy ?? []);
  return [...new Map(people.map((by) => [`${by.role} ${by.name}`, by])).values()];
}
