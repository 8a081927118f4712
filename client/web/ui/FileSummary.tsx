import type { JSX } from "react";
import type { ChangedFile } from "../../index.ts";

const LETTERS = { added: "A", modified: "M", deleted: "D", untracked: "U" };

/** A changed file in one line. */
export function FileSummary({ file: { path, from, status, added, removed } }: { file: ChangedFile }): JSX.Element {
  return (
    <>
      <abbr title={from === undefined ? status : "renamed"}>{from === undefined ? LETTERS[status] : "R"}</abbr>
      <span>{from === undefined ? path : `${from} → ${path}`}</span>
      {added === null && status !== "untracked" && <small>binary</small>}
      {path.endsWith("/") && <small>repository</small>}
      {Boolean(added) && <small className="good">+{added}</small>}
      {Boolean(removed) && <small className="bad">−{removed}</small>}
    </>
  );
}
