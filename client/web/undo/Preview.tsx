/** The files that a rewind or an undo would change. It is part of a form, and `restoreWith` reads what was chosen. */

import { type JSX, useState } from "react";
import { PierError, type PreviewedFile, type RestoreOptions, type RestorePreview } from "../../index.ts";
import { useStatus } from "../state/context.ts";
import { type Loaded, useLoad } from "../state/loading.ts";
import { count } from "../util/format.ts";
import { Signal, useSignal } from "../util/signal.ts";
import "./undo.css";

/** Rises when the server has found a preview out of date. */
const outdated = new Signal(0);

export function usePreview(load: () => Promise<RestorePreview>): Loaded<RestorePreview> {
  return useLoad(load, [useSignal(outdated), useStatus() === "live"]);
}

/** Runs `restore` with the choices of the form's preview, or with none if the form has no preview. */
export async function restoreWith<Result>(
  form: FormData,
  restore: (options: RestoreOptions) => Promise<Result>,
): Promise<Result> {
  try {
    return await restore(JSON.parse(String(form.get("choices") ?? "{}")) as RestoreOptions);
  } catch (error) {
    if (error instanceof PierError && ["changed", "unsaved"].includes(error.code)) outdated.set(outdated.get() + 1);
    throw error;
  }
}

export function Preview({ preview }: { preview: RestorePreview }): JSX.Element {
  const { files, total, turnsNotCovered, pathsNotCovered, commits, digest } = preview;
  const [chosen, setChosen] = useState(new Map<string, boolean>());
  // What would be lost for good is replaced only if the person says so.
  const isChosen = ({ path, unsaved, blocked }: PreviewedFile): boolean => !blocked && (chosen.get(path) ?? !unsaved);
  const choices: RestoreOptions = {
    expect: digest,
    keep: files.filter((file) => !isChosen(file)).map(({ path }) => path),
    force: files.some((file) => file.unsaved && isChosen(file)),
  };
  return (
    <>
      <input type="hidden" name="choices" value={JSON.stringify(choices)} />
      {total === 0 && <p className="muted">No file would change.</p>}
      {total > 0 && (
        <ul className="file-choices" aria-label="Files to put back">
          {files.map((file) => (
            <li key={file.path}>
              <label className="check">
                <input
                  type="checkbox"
                  checked={isChosen(file)}
                  disabled={file.blocked}
                  onChange={({ target }) => setChosen(new Map(chosen).set(file.path, target.checked))}
                />
                <span>
                  <code>{file.path}</code>
                  <small className="caution">{cautionFor(file)}</small>
                </span>
                <small>{file.action === "delete" ? "Delete" : "Restore"}</small>
              </label>
            </li>
          ))}
          {total > files.length && <li className="notice">and {count(total - files.length, "more file")}</li>}
        </ul>
      )}
      {turnsNotCovered > 0 && (
        <p className="callout warning">
          There is no checkpoint of {count(turnsNotCovered, "turn")}, so the changes made there stay.
        </p>
      )}
      <small>
        {commits > 0
          ? `${count(commits, "commit")} made since ${commits === 1 ? "stays" : "stay"}. `
          : "Commits stay. "}
        Ignored files and files outside the session's directory are left alone
        {pathsNotCovered.length > 0 && `, and so are ${pathsNotCovered.join(", ")}`}. What is replaced is saved first,
        so this can be undone.
      </small>
    </>
  );
}

function cautionFor({ blocked, unsaved, changedSince, uncertain }: PreviewedFile): string | undefined {
  if (blocked) return "Something else is in its place, so it is left alone.";
  if (unsaved) return "What is there now cannot be saved, and would be lost for good.";
  if (changedSince) return "Somebody has changed it since.";
  return uncertain ? "This change may be somebody else's." : undefined;
}
