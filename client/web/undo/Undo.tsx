/** Undoing a rewind or a discard. */

import type { JSX } from "react";
import type { Restore, Restored, Session } from "../../index.ts";
import { useLoad } from "../state/loading.ts";
import { openOverlay } from "../state/overlay.ts";
import { toast } from "../state/toasts.ts";
import { Ask } from "../ui/Ask.tsx";
import { Modal } from "../ui/Modal.tsx";
import { clock, count } from "../util/format.ts";
import { Preview, restoreWith, usePreview } from "./Preview.tsx";
import { undoTakeBack } from "./taken-back.ts";

const KINDS = { rewind: "Rewind", discard: "Discard", undo: "Undo" };

/** Says what a restore did, and offers to undo it. */
export function announce(session: Session, { id, skipped }: Restored, text: string): void {
  if (skipped.length > 0) {
    const lines = skipped.map(({ path, reason }) => `${path}: ${reason}`);
    toast(["These could not be put back:", ...lines].join("\n"), "warning");
  }
  toast(text, "info", { label: "Undo", take: () => openOverlay(<UndoDialog session={session} id={id} />) });
}

export function UndoHistory({ session }: { session: Session }): JSX.Element {
  const { value: restores, error } = useLoad(() => session.restores(), [session]);
  return (
    <Modal title="Undo a rewind or a discard">
      {!restores && <p className="muted">{error ?? "Reading…"}</p>}
      {restores?.length === 0 && <p className="muted">Nothing has been rewound or discarded in this session.</p>}
      <ul className="links">
        {restores?.map((restore) => (
          <li key={restore.id}>
            <span>
              {KINDS[restore.kind]} by {restore.by.name}, {clock(restore.time)}
              <small>{extentOf(restore)}</small>
            </span>
            <button type="button" onClick={() => openOverlay(<UndoDialog session={session} id={restore.id} />)}>
              Undo
            </button>
          </li>
        ))}
      </ul>
    </Modal>
  );
}

function UndoDialog({ session, id }: { session: Session; id: string }): JSX.Element {
  const { value: preview, error } = usePreview(() => session.previewUndo(id));
  const restore = useLoad(() => session.restores(), [session]).value?.find((one) => one.id === id);
  const undo = async (form: FormData): Promise<void> => {
    const undone = await restoreWith(form, (options) => session.undo(id, options));
    undoTakeBack(session.id, id);
    announce(session, undone, "Undone.");
  };
  return (
    <Ask title="Undo" verb="Undo" ready={preview !== undefined} onSubmit={undo}>
      {restore?.conversation && <p>The conversation goes back to where it was.</p>}
      {preview ? <Preview preview={preview} /> : <p className="muted">{error ?? "Looking at the files…"}</p>}
    </Ask>
  );
}

function extentOf({ files, paths, conversation }: Restore): string {
  const more = files > paths.length ? [count(files - paths.length, "more file")] : [];
  return [...(conversation ? ["The conversation"] : []), ...paths, ...more].join(", ");
}
