/** One file's rows, with the comments on them. */

import { UnfoldVertical } from "lucide-react";
import { Fragment, type JSX, memo, useEffect, useMemo, useState } from "react";
import { languageOf, useHighlight } from "../text/highlight.ts";
import type { Token } from "../text/highlighter.worker.ts";
import { count } from "../util/format.ts";
import { groupBy } from "../util/group.ts";
import { useSignal } from "../util/signal.ts";
import { CommentBox } from "./CommentBox.tsx";
import { type Comments, lineOf } from "./comments.ts";
import type { DiffLine, Layout } from "./rows.ts";
import { piecesOf } from "./words.ts";

/** A longer line is cut, since laying it out would hold the page. */
const LONGEST_LINE = 5000;

interface Props {
  path: string;
  layout: Layout;
  /** How many rows to draw. */
  limit: number;
  comments: Comments;
  onMoreContext(): void;
}

export function DiffRows({ path, layout, limit, comments, onMoreContext }: Props): JSX.Element {
  const rows = useMemo(() => layout.rows.slice(0, limit), [layout, limit]);
  const lines = useMemo(() => {
    const indexes = rows.flatMap((row) => (row.type === "lines" ? row.cells.map((line) => line?.index ?? 0) : []));
    return layout.lines.slice(0, indexes.reduce((a, b) => Math.max(a, b), -1) + 1);
  }, [layout, rows]);
  const tokens = useHighlight(lines.map(({ text }) => text).join("\n"), languageOf(path));

  const placed = useSignal(comments)
    .filter((comment) => comment.path === path)
    .map((comment) => ({ comment, line: lineOf(comment, lines) }));
  const byLine = new Map(groupBy(placed, ({ line }) => line?.key ?? ""));
  useEffect(() => {
    // Two tabs may show different versions of the file, so only the one in use says where a line is now.
    for (const { comment, line } of document.hasFocus() ? placed : []) {
      if (line && line.number !== comment.line) comments.change(comment.id, { line: line.number });
    }
  });
  const commentsAt = (key: string): JSX.Element[] | undefined =>
    byLine
      .get(key)
      ?.map(({ comment }) => <CommentBox key={comment.id} comment={comment} comments={comments} quoted={key === ""} />);
  const [comment] = useState(() => (line: DiffLine) => comments.add(path, line));

  return (
    <>
      {commentsAt("")}
      {rows.map((row) => (
        <Fragment key={row.key}>
          {row.type === "note" && <p className="diff-note">{row.text}</p>}
          {row.type === "gap" && (
            <button type="button" className="diff-gap" onClick={onMoreContext}>
              <UnfoldVertical size={14} />
              {row.lines === undefined ? "Show what follows" : count(row.lines, "unchanged line")}
            </button>
          )}
          {row.type === "lines" && (
            <div className="diff-row">
              {row.cells.map((line, column) =>
                line ? (
                  <Cell
                    key={column}
                    line={line}
                    old={row.cells.length > column + 1}
                    tokens={tokens[line.index]}
                    onComment={comment}
                  />
                ) : (
                  <div key={column} className="diff-cell absent" />
                ),
              )}
            </div>
          )}
          {row.type === "lines" && [...new Set(row.cells)].map((line) => line && commentsAt(line.key))}
        </Fragment>
      ))}
    </>
  );
}

interface CellProps {
  line: DiffLine;
  /** The cell is in the column of the old file. */
  old: boolean;
  tokens: Token[] | undefined;
  onComment(line: DiffLine): void;
}

const Cell = memo(function Cell({ line, old, tokens, onComment }: CellProps): JSX.Element {
  const { change, number, oldNumber, text } = line;
  const Text = change === "added" ? "ins" : change === "removed" ? "del" : "code";
  return (
    <div className={`diff-cell ${change ?? ""}`}>
      {/* The number is not text, so that copying leaves it out. */}
      <button
        type="button"
        className="diff-number"
        aria-label={`Comment on ${change === "removed" ? "removed " : ""}line ${number}`}
        title="Comment on this line"
        data-number={old ? oldNumber : number}
        onClick={() => onComment(line)}
      />
      <Text>
        {text.length > LONGEST_LINE
          ? `${text.slice(0, LONGEST_LINE)}…`
          : piecesOf(line, tokens).map(({ text: part, color, changed }, index) => (
              <span key={index} style={changed ? undefined : { color }} className={changed ? "changed" : undefined}>
                {part}
              </span>
            ))}
      </Text>
    </div>
  );
});
