/** Lists the prompts that are queued on the server, and the commands that the server has not confirmed. */

import { Pencil, X } from "lucide-react";
import { type JSX, useState } from "react";
import type { QueueEntry } from "../../../index.ts";
import { sessionOf, useOutbox } from "../../composer/pending.ts";
import { discard } from "../../composer/questions.tsx";
import { requireServer, usePier, useRights, useSession, useSessionPart } from "../../state/context.ts";
import { Button, useSettled } from "../../ui/Button.tsx";
import { Who } from "../../ui/Who.tsx";
import { count } from "../../util/format.ts";
import { Pending } from "./Pending.tsx";
import { RowEditor } from "./RowEditor.tsx";

export function Queue(): JSX.Element {
  const { id } = useSession();
  const queue = useSessionPart(({ snapshot }) => snapshot.queue);
  const pending = useOutbox().filter((command) => sessionOf(command) === id);
  const settled = useSettled(queue.map((entry) => entry.id).join());
  return (
    <ul className="queue" aria-label="Queue">
      {queue.map((entry) => (
        <Queued key={entry.id} entry={entry} settled={settled} />
      ))}
      {pending.map((command) => (
        <Pending key={command.id} command={command} />
      ))}
    </ul>
  );
}

function Queued({ entry, settled }: { entry: QueueEntry; settled: boolean }): JSX.Element {
  const { id, mode, preview, images, by, handed } = entry;
  const pier = usePier();
  const session = useSession();
  const changeable = useRights().drives && !handed;
  const [editing, setEditing] = useState<string>();
  const edit = async (): Promise<void> => {
    requireServer(pier, "A queued prompt cannot be read");
    setEditing((await session.readQueued(id)).text);
  };
  if (editing !== undefined && changeable) {
    return (
      <li>
        <RowEditor
          text={editing}
          onSave={(text) => session.editQueued(id, text)}
          onClose={() => setEditing(undefined)}
        />
      </li>
    );
  }
  return (
    <li>
      <span className="tag">{handed ? "Starting" : mode === "steer" ? "Steer" : "Queued"}</span>
      <span className="subject">{preview}</span>
      <small>
        {images > 0 && `${count(images, "image")} · `}
        <Who by={by} />
      </small>
      {changeable && <Button icon={Pencil} label="Edit queued prompt" aria-disabled={!settled} act={edit} />}
      {changeable && (
        <Button icon={X} label="Remove from the queue" aria-disabled={!settled} act={() => discard(session, id)} />
      )}
    </li>
  );
}
