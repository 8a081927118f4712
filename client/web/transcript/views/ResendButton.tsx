import { Pencil } from "lucide-react";
import type { JSX } from "react";
import type { Item } from "../../../index.ts";
import { settlePausedQueue, settleTrust } from "../../composer/questions.tsx";
import { announceSent } from "../../composer/sending.ts";
import { requireServer, usePier, useRights, useSession, useSessionPart } from "../../state/context.ts";
import { Ask } from "../../ui/Ask.tsx";
import { Button } from "../../ui/Button.tsx";
import { openFrom } from "../../ui/on-demand.tsx";
import { wholeTypedText } from "../text.ts";

export function ResendButton({ item }: { item: Item }): JSX.Element | null {
  const pier = usePier();
  const session = useSession();
  const { ownsHost, drivesHere } = useRights();
  const idle = useSessionPart(({ snapshot }) => snapshot.run === null);
  const edit = async (): Promise<void> => {
    requireServer(pier, "A prompt cannot be resent");
    const text = await wholeTypedText(session, item);
    await openFrom(import("../../undo/Rewind.tsx"), ({ RewindOffer, takeOffer }) => {
      const resend = async (form: FormData): Promise<boolean> => {
        if (!(await settleTrust(session, ownsHost)) || !(await settlePausedQueue(pier, session))) return false;
        await takeOffer({ session, prompt: item }, form);
        await session.edit(item.id, String(form.get("text")), { askIfExtensionsFail: true });
        announceSent();
        return true;
      };
      return (
        <Ask title="Edit and resend" verb="Resend" onSubmit={resend}>
          <textarea name="text" aria-label="Prompt to resend" rows={8} defaultValue={text} data-autofocus />
          <p className="muted">This starts a new branch. The present one is kept.</p>
          <RewindOffer session={session} prompt={item} />
        </Ask>
      );
    });
  };
  return drivesHere && idle ? <Button icon={Pencil} label="Edit and resend" act={edit} /> : null;
}
