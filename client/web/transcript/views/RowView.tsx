import { type JSX, memo } from "react";
import type { LiveOutput, Row } from "../rows/types.ts";
import { Failure } from "./Failure.tsx";
import { Aside, Ending, Prompt, Reply, Thinking } from "./Messages.tsx";
import { Fold, ShellCard, ToolCard } from "./Work.tsx";

export const RowView = memo(function RowView({ row, live }: { row: Row; live: LiveOutput | undefined }): JSX.Element {
  switch (row.type) {
    case "prompt":
      return <Prompt item={row.item} />;
    case "reply":
      return <Reply row={row} />;
    case "thinking":
      return <Thinking row={row} />;
    case "ending":
      return <Ending item={row.item} />;
    case "failure":
      return <Failure row={row} />;
    case "tool":
      return <ToolCard row={row} live={live} />;
    case "shell":
      return <ShellCard row={row} />;
    case "fold":
      return <Fold row={row} />;
    case "aside":
      return <Aside row={row} />;
    case "gap":
      return <p className="notice">Fetching what was missed…</p>;
  }
});
