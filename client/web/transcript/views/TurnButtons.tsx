/** What can be done with the files that a prompt's turn has changed. */

import { FileDiff, Undo2 } from "lucide-react";
import type { JSX } from "react";
import type { Item } from "../../../index.ts";
import { requireServer, usePier, useRights, useSession, useSessionPart } from "../../state/context.ts";
import { reviewSince } from "../../state/panels.ts";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { openFrom } from "../../ui/on-demand.tsx";
import { asMessage } from "../forking.ts";

export function TurnButtons({ item }: { item: Item }): JSX.Element | null {
  const pier = usePier();
  const session = useSession();
  const idle = useSessionPart(({ snapshot }) => snapshot.run === null);
  const rewind = async (): Promise<void> => {
    requireServer(pier, "A session cannot be rewound");
    const message = await asMessage(session, item);
    await openFrom(import("../../undo/Rewind.tsx"), ({ RewindDialog }) => (
      <RewindDialog session={session} prompt={item} message={message} />
    ));
  };
  if (!useRights().usesFiles) return null;
  return (
    <>
      {/* On a phone there is no room for it. The review itself can choose a turn. */}
      <IconButton
        icon={FileDiff}
        className="icon wide-only"
        label="Review this turn"
        onClick={() => reviewSince.set(item.id)}
      />
      {idle && <Button icon={Undo2} label="Rewind to here" act={rewind} />}
    </>
  );
}
