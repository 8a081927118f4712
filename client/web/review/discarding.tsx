import { type ChangedFile, PierError, type Session } from "../../index.ts";
import { confirm } from "../ui/Confirm.tsx";
import { announce } from "../undo/Undo.tsx";

/** It asks first only if the file cannot be saved, since otherwise it can be undone. */
export async function discard(session: Session, { path, from }: ChangedFile): Promise<void> {
  if (!session.view.confirmed) throw new Error("A file cannot be discarded while the server is out of reach.");
  const paths = from === undefined ? [path] : [path, from];
  const discarded = await session.files.discard(paths).catch(async (refusal: unknown) => {
    if (!(refusal instanceof PierError) || refusal.code !== "unsaved") throw refusal;
    // The rest of the message is advice for programs.
    const [reason] = refusal.message.split(" Nothing was changed.");
    const body = <p>{reason} Discarding loses that for good.</p>;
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
