import { type JSX, memo, useState } from "react";
import { CopyButton } from "../ui/CopyButton.tsx";
import { count } from "../util/format.ts";
import { useHighlight } from "./highlight.ts";
import type { Token } from "./highlighter.worker.ts";

/** Each line is several elements, so a long file is drawn in parts. */
const LINES_AT_ONCE = 1000;

export interface Line {
  text: string;
  number?: number | undefined;
  /** A "note" line is a remark about the code, not a line of the code. */
  change?: "added" | "removed" | "note" | undefined;
}

export function CodeBlock({ code, language }: { code: string; language: string | undefined }): JSX.Element {
  return (
    <div className="code-block">
      <header>
        <span>{language ?? "text"}</span>
        <CopyButton text={code} label="Copy code" />
      </header>
      <Lines lines={code.split("\n").map((text) => ({ text }))} language={language} />
    </div>
  );
}

export function FileText({
  text,
  language,
  firstLine = 1,
}: {
  text: string;
  language: string | undefined;
  firstLine?: number;
}): JSX.Element {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  return <Lines lines={lines.map((text, index) => ({ text, number: firstLine + index }))} language={language} />;
}

export function Lines({ lines, language }: { lines: Line[]; language: string | undefined }): JSX.Element {
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  const shown = lines.slice(0, limit);
  const tokens = useHighlight(shown.map(({ text, change }) => (change === "note" ? "" : text)).join("\n"), language);
  return (
    <>
      <pre className={classOf(shown)} tabIndex={0}>
        <code>
          {shown.map((line, index) => (
            <CodeLine key={index} {...line} tokens={tokens[index]} />
          ))}
        </code>
      </pre>
      {lines.length > limit && (
        <button type="button" className="more" onClick={() => setLimit(limit + LINES_AT_ONCE)}>
          Show more ({count(lines.length - limit, "line")} left)
        </button>
      )}
    </>
  );
}

function classOf(lines: Line[]): string {
  const names = ["lines"];
  if (lines.some(({ change }) => change === "note")) names.push("with-notes");
  if (lines.some(({ change }) => change === "added" || change === "removed")) names.push("with-changes");
  return names.join(" ");
}

type LineProps = Line & { tokens: Token[] | undefined };

/** A line that has grown since it was highlighted keeps the colours of its start, so that they do not blink. */
const CodeLine = memo(function CodeLine({ text, number, change, tokens = [] }: LineProps): JSX.Element {
  const known = tokens.map(([part]) => part).join("");
  const fits = text.startsWith(known);
  const Tag = change === "added" ? "ins" : change === "removed" ? "del" : "span";
  return (
    <Tag className={`line ${change ?? ""}`} data-number={number}>
      {fits &&
        tokens.map(([part, color], index) => (
          <span key={index} style={{ color }}>
            {part}
          </span>
        ))}
      {`${fits ? text.slice(known.length) : text}\n`}
    </Tag>
  );
}, sameLine);

/** Every answer from the highlighter has new arrays for all the lines. */
function sameLine(a: LineProps, b: LineProps): boolean {
  const sameTokens = a.tokens === b.tokens || String(a.tokens) === String(b.tokens);
  return a.text === b.text && a.number === b.number && a.change === b.change && sameTokens;
}
