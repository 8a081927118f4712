/** The rows that show what was said. */

import type { JSX } from "react";
import type { Item } from "../../../index.ts";
import { Markdown } from "../../text/Markdown.tsx";
import { CopyButton } from "../../ui/CopyButton.tsx";
import { RoleTag, Who } from "../../ui/Who.tsx";
import { clock } from "../../util/format.ts";
import { useFullText } from "../memory.ts";
import { isRecognised } from "../rows/explanations.ts";
import type { Row } from "../rows/types.ts";
import { deedOf, skillIn, textOf, typedText } from "../text.ts";
import { AgentFailure } from "./AgentFailure.tsx";
import { Card } from "./Card.tsx";
import { SummaryFailure } from "./Failure.tsx";
import { ForkButton } from "./ForkButton.tsx";
import { Images } from "./Images.tsx";
import { ResendButton } from "./ResendButton.tsx";
import { TurnButtons } from "./TurnButtons.tsx";

type Of<Type> = Extract<Row, { type: Type }>;

/** A longer prompt scrolls inside its box. */
const LONG_PROMPT = 2000;

const GRAVE_NOTICES = [
  "run_failed",
  "bad_directory",
  "command_failed",
  "compaction_failed",
  "navigation_failed",
  "undelivered",
];

/** These notices can hold a provider's error, since the model writes the summaries. */
const SUMMARY_FAILURES = new Map([
  ["compaction_failed", "The context was not compacted."],
  ["navigation_failed", "The branch was not changed."],
]);

export function Prompt({ item }: { item: Of<"prompt">["item"] }): JSX.Element {
  // The text typed after a skill's name follows the skill's expansion, which can be too long for the item to hold. So a
  // skill's text is fetched in full.
  const first = item.content.find((block) => block.type === "text");
  const whole = useFullText(first && skillIn(first.text) ? first : undefined);
  const skill = skillIn(whole);
  const text = skill ? typedText(item, whole) : textOf(item);
  return (
    <article className="prompt">
      <header>
        <b>{item.by?.name ?? "Prompt"}</b>
        {item.by && <RoleTag by={item.by} />}
        <time>{clock(item.time)}</time>
        <span className="tools">
          <TurnButtons item={item} />
          <ResendButton item={item} />
          <CopyButton text={text} label="Copy prompt" />
          <ForkButton item={item} />
        </span>
      </header>
      <p className="plain" tabIndex={text.length > LONG_PROMPT ? 0 : undefined}>
        {text}
      </p>
      {skill && (
        <Card id={`${item.id} skill`} className="skill" heading={<span>{`Skill: ${skill.name}`}</span>}>
          <pre tabIndex={0}>{skill.expansion}</pre>
        </Card>
      )}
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
  return <p className="notice">{item.stopReason === "length" ? "The reply reached the model's limit." : "Stopped."}</p>;
}

export function Aside({ row: { key, item } }: { row: Of<"aside"> }): JSX.Element {
  const first = item.content.find((block) => block.type === "text");
  const whole = useFullText(first);
  const text = first?.full ? whole : textOf(item);
  if (item.kind === "notice") return <Notice item={item} text={text} />;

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

function Notice({ item, text }: { item: Extract<Item, { kind: "notice" }>; text: string }): JSX.Element {
  const lead = SUMMARY_FAILURES.get(item.code);
  if (lead && isRecognised(text)) return <SummaryFailure id={item.id} lead={lead} error={text} />;
  if (item.code === "agent_failed") return <AgentFailure text={text} />;
  if (item.code === "processes_ended" || item.code === "child_pi_model")
    return <p className="callout warning">{text}</p>;

  const className = GRAVE_NOTICES.includes(item.code) ? "callout error" : "notice";
  if (!item.by) return <p className={className}>{text}</p>;
  const deed = deedOf(item, text);
  return (
    <p className={className}>
      <span className="doer">
        <Who by={item.by} />{" "}
      </span>
      {deed ?? `· ${text}`}
    </p>
  );
}
