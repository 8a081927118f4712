/** The rows that show what was said. */

import { ChevronLeft, ChevronRight, GitFork, Pencil } from "lucide-react";
import type { JSX } from "react";
import type { Item, TreeNode } from "../../index.ts";
import { announceSent } from "../composer/sending.ts";
import { forkAndOpen } from "../session/actions.tsx";
import { usePier, useRights, useSession, useSessionPart } from "../state/context.ts";
import { clock } from "../state/format.ts";
import { openOverlay } from "../state/overlay.ts";
import { attempt } from "../state/toasts.ts";
import { Markdown } from "../text/Markdown.tsx";
import { Ask } from "../ui/Ask.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Card } from "./Card.tsx";
import { Images } from "./Images.tsx";
import { useFullText } from "./memory.ts";
import type { Row } from "./rows.ts";

type Of<Type> = Extract<Row, { type: Type }>;

/** A longer one scrolls inside its box. */
const LONG_PROMPT = 2000;

const GRAVE_NOTICES = ["run_failed", "command_failed", "compaction_failed", "navigation_failed", "undelivered"];

export function textOf({ content }: Item): string {
  return content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
}

export function Prompt({ item }: { item: Of<"prompt">["item"] }): JSX.Element {
  const session = useSession();
  const { drives } = useRights();
  const idle = useSessionPart(({ snapshot }) => snapshot.run === null);
  const text = textOf(item);
  const resend = (form: FormData): Promise<void> => session.edit(item.id, String(form.get("text"))).then(announceSent);
  const edit = (): void =>
    openOverlay(
      <Ask title="Edit and resend" verb="Resend" onSubmit={resend}>
        <textarea name="text" aria-label="Prompt to resend" rows={8} defaultValue={text} data-autofocus />
        <p className="muted">This starts a new branch. The present one is kept.</p>
      </Ask>,
    );
  return (
    <article className="prompt">
      <header>
        <b>{item.by?.name ?? "Prompt"}</b>
        {item.by && item.by.role !== "owner" && <span className="tag">{item.by.role}</span>}
        <time>{clock(item.time)}</time>
        <span className="tools">
          {drives && idle && <IconButton icon={Pencil} label="Edit and resend" onClick={edit} />}
          <CopyButton text={text} label="Copy prompt" />
          <ForkButton item={item} />
        </span>
      </header>
      <p className="plain" tabIndex={text.length > LONG_PROMPT ? 0 : undefined}>
        {text}
      </p>
      <Images item={item} />
    </article>
  );
}

export function Reply({ row: { text, item, last, work } }: { row: Of<"reply" | "thinking"> }): JSX.Element {
  return (
    <article className="reply" aria-busy={!item}>
      <Markdown text={text} live={!item} />
      {item?.kind === "assistant" && last && !work && (
        <footer className="tools">
          <CopyButton text={textOf(item)} label="Copy reply" />
          <ForkButton item={item} />
          <small>{item.model.replace(/^[^/]*\//, "")}</small>
        </footer>
      )}
    </article>
  );
}

export function Thinking({ row: { key, text, item } }: { row: Of<"reply" | "thinking"> }): JSX.Element {
  const heading = (
    <>
      <span>Thinking</span>
      <span className="subject">{item ? text.slice(0, 200) : text.slice(-200).trim().split("\n").at(-1)}</span>
    </>
  );
  return (
    <Card id={key} className="thinking" heading={heading}>
      <Markdown text={text} live={!item} />
    </Card>
  );
}

export function Ending({ item }: { item: Of<"ending">["item"] }): JSX.Element {
  if (item.stopReason === "error") return <p className="callout error">{item.error ?? "The model failed."}</p>;
  return <p className="notice">{item.stopReason === "length" ? "The reply reached the model's limit." : "Stopped."}</p>;
}

export function Aside({ row: { key, item } }: { row: Of<"aside"> }): JSX.Element {
  const first = item.content.find((block) => block.type === "text");
  const whole = useFullText(first);
  const text = first?.full ? whole : textOf(item);
  if (item.kind === "notice")
    return <p className={GRAVE_NOTICES.includes(item.code) ? "callout error" : "notice"}>{text}</p>;

  const summaryTitle =
    item.kind === "summary" && item.reason === "branch"
      ? "Summary of the branch that was left"
      : "Earlier messages were compacted";
  const heading = <span>{item.kind === "custom" ? item.customType : summaryTitle}</span>;
  return (
    <Card id={key} className="aside" heading={heading} openByItself={item.kind === "custom"}>
      <Markdown text={text} />
      <Images item={item} />
    </Card>
  );
}

/** Steps between the items that have the same parent. A viewer only sees that there are others. */
export function Branches({ group, current }: { group: TreeNode[]; current: string }): JSX.Element {
  const session = useSession();
  const idle = useSessionPart(({ snapshot }) => snapshot.run === null);
  const movable = useRights().drives && idle;
  const index = group.findIndex(({ id }) => id === current);
  const step = (by: number, label: string): JSX.Element | false => {
    const target = group[index + by];
    const go = (): void => target && attempt(session.navigate(target.id, { tip: true }));
    return (
      movable && <IconButton icon={by < 0 ? ChevronLeft : ChevronRight} label={label} disabled={!target} onClick={go} />
    );
  };
  return (
    <div className="branches">
      {step(-1, "Previous branch")}
      <small>
        Branch {index + 1} of {group.length}
      </small>
      {step(1, "Next branch")}
    </div>
  );
}

function ForkButton({ item }: { item: Item }): JSX.Element | null {
  const pier = usePier();
  const session = useSession();
  if (!useRights().owns) return null;
  return (
    <IconButton icon={GitFork} label="Fork from here" onClick={() => attempt(forkAndOpen(pier, session.id, item.id))} />
  );
}
