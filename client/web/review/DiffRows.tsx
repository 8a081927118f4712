/** One file's rows, with the comments on them. */

import { UnfoldVertical } from "lucide-react";
import { Fragment, type JSX, memo, useCallback, useEffect, useMemo, useState } from "react";
import { languageOf, useHighlight } from "../text/highlight.ts";
import type { Token } from "../text/highlighter.worker.ts";
import { count } from "../util/format.ts";
import { groupBy } from "../util/group.ts";
import { useSignal } from "../util/signal.ts";
import { CommentBox } from "./CommentBox.tsx";
import type { Comments } from "./comments.ts";
import { moveFocus } from "./focus.ts";
import { findLine, nearestLine, placeOfLine } from "./placing.ts";
import type { DiffLine, Layout, Row } from "./rows.ts";
import { piecesOf } from "./words.ts";

/** A longer line is cut, since laying it out would hold the page. */
const LONGEST_LINE = 5000;
/** Stands for a line's key when the diff has no line to draw a comment at. */
const NO_LINE = "";

interface Props {
  path: string;
  layout: Layout;
  /** The version of the file that `layout` shows. */
  version: string | undefined;
  /** How many rows to draw. */
  limit: number;
  comments: Comments;
  onMoreContext(): void;
}

export function DiffRows({ path, layout, version, limit, comments, onMoreContext }: Props): JSX.Element {
  const rows = useMemo(() => layout.rows.slice(0, limit), [layout, limit]);
  const lines = useMemo(() => {
    const indexes = rows.flatMap((row) => (row.type === "lines" ? row.cells.map((line) => line?.index ?? 0) : []));
    return layout.lines.slice(0, indexes.reduce((a, b) => Math.max(a, b), -1) + 1);
  }, [layout, rows]);
  const tokens = useHighlight(lines.map(({ text }) => text).join("\n"), languageOf(path));

  const file = useMemo(() => ({ lines: layout.lines, version }), [layout, version]);
  const placed = useSignal(comments)
    .filter((comment) => comment.path === path)
    .map((comment) => {
      const line = findLine(comment, file);
      const drawnAt = line && lines.includes(line) ? line : nearestLine(comment, lines);
      return { comment, line, key: drawnAt?.key ?? NO_LINE, quoted: !line || line !== drawnAt };
    });
  const byLine = new Map(groupBy(placed, ({ key }) => key));
  useEffect(() => {
    // Two tabs may show different versions of the file, so only the one in use says where a line is now.
    for (const { comment, line } of document.hasFocus() ? placed : []) {
      if (line && comment.version !== version) comments.change(comment.id, { line: line.number, version });
    }
  });
  const commentsAt = (key: string): JSX.Element[] | undefined =>
    byLine
      .get(key)
      ?.map(({ comment, quoted }) => (
        <CommentBox key={comment.id} comment={comment} comments={comments} quoted={quoted} />
      ));
  const addComment = useCallback(
    (line: DiffLine) => comments.add(path, placeOfLine(line, file)),
    [comments, path, file],
  );

  const [lastFocused, setLastFocused] = useState("");
  const cellIds = rows.flatMap((row) =>
    row.type === "lines" ? row.cells.flatMap((line, column) => (line ? cellId(row, column) : [])) : [],
  );
  const tabStop = cellIds.includes(lastFocused) ? lastFocused : cellIds[0];

  return (
    <>
      {commentsAt(NO_LINE)}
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
                    id={cellId(row, column)}
                    tabStop={cellId(row, column) === tabStop}
                    onFocus={setLastFocused}
                    onComment={addComment}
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

function cellId({ key }: Row, column: number): string {
  return `${column} ${key}`;
}

interface CellProps {
  id: string;
  line: DiffLine;
  /** The cell is in the column of the old file. */
  old: boolean;
  tokens: Token[] | undefined;
  tabStop: boolean;
  onFocus(id: string): void;
  onComment(line: DiffLine): void;
}

const Cell = memo(function Cell({ id, line, old, tokens, tabStop, onFocus, onComment }: CellProps): JSX.Element {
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
        tabIndex={tabStop ? 0 : -1}
        onFocus={() => onFocus(id)}
        onKeyDown={(event) => moveFocus(event, ".diff", ".diff-number")}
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
