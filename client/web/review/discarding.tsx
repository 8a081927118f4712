import { createContext, type JSX, type ReactNode, use } from "react";
import { type ChangedFile, PierError, type Session } from "../../index.ts";
import { useSession } from "../state/context.ts";
import { Button, useSettled } from "../ui/Button.tsx";
import { confirm } from "../ui/Confirm.tsx";
import { announce } from "../undo/Undo.tsx";

const Settled = createContext(false);

/** Keeps Discard from working for a moment after files have come or gone, and so may have moved under the pointer. */
export function DiscardGuard({ files, children }: { files: ChangedFile[]; children: ReactNode }): JSX.Element {
  return <Settled value={useSettled(files.map(({ path }) => path).join("\0"))}>{children}</Settled>;
}

export function DiscardButton({ file }: { file: ChangedFile }): JSX.Element {
  const session = useSession();
  return <Button label="Discard" className="quiet" aria-disabled={!use(Settled)} act={() => discard(session, file)} />;
}

/** It asks first only if the file cannot be saved, since otherwise it can be undone. */
async function discard(session: Session, { path, from }: ChangedFile): Promise<void> {
  if (!session.view.confirmed) throw new Error("A file cannot be discarded while the server is out of reach.");
  const paths = from === undefined ? [path] : [path, from];
  const discarded = await session.files.discard(paths).catch(async (refusal: unknown) => {
    if (!(refusal instanceof PierError) || refusal.code !== "unsaved") throw refusal;
    const body = <p>Pier cannot save the file, or the version of it that is staged. Discarding loses that for good.</p>;
    const agreed = await confirm({
      session: session.id,
      title: `Discard ${path}?`,
      body,
      choices: ["Discard for good"],
    });
    return agreed && session.files.discard(paths, { force: true });
  });
  if (discarded) announce(session, discarded, `Discarded the changes to ${path}.`);
}
