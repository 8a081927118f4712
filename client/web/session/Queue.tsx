/** The prompts that have not run yet: those that the server has, and those that it has not confirmed. */

import { Pencil, X } from "lucide-react";
import { type JSX, useSyncExternalStore } from "react";
import type { PendingCommand, QueueEntry } from "../../index.ts";
import { Draft } from "../composer/draft.ts";
import type { Message } from "../composer/sending.ts";
import { usePier, useRights, useSession, useSessionPart } from "../state/context.ts";
import { count } from "../state/format.ts";
import { attempt } from "../state/toasts.ts";
import { IconButton } from "../ui/IconButton.tsx";

export function Queue(): JSX.Element | null {
  const { outbox } = usePier();
  const { id } = useSession();
  const queue = useSessionPart(({ snapshot }) => snapshot.queue);
  const pending = useSyncExternalStore(outbox.subscribe, () => outbox.view).flatMap((command) => {
    const message = messageIn(command, id);
    return message ? { command, message } : [];
  });
  if (queue.length + pending.length === 0) return null;
  return (
    <ul className="queue" aria-label="Queue">
      {queue.map((entry) => (
        <Queued key={entry.id} entry={entry} />
      ))}
      {pending.map((one) => (
        <Pending key={one.command.id} {...one} />
      ))}
    </ul>
  );
}

function Queued({ entry: { id, mode, preview, images, by, handed } }: { entry: QueueEntry }): JSX.Element {
  const session = useSession();
  const removable = useRights().drives && !handed;
  const edit = async (): Promise<void> => {
    const message = await session.readQueued(id);
    await session.removeQueued(id);
    takeBack(session.id, message);
  };
  return (
    <li>
      <span className="tag">{handed ? "Starting" : mode === "steer" ? "Steer" : "Queued"}</span>
      <span className="subject">{preview}</span>
      <small>{[images > 0 && count(images, "image"), by.name].filter(Boolean).join(" · ")}</small>
      {removable && <IconButton icon={Pencil} label="Edit queued prompt" onClick={() => attempt(edit())} />}
      {removable && (
        <IconButton icon={X} label="Remove from the queue" onClick={() => attempt(session.removeQueued(id))} />
      )}
    </li>
  );
}

function Pending({
  command: { id, saved, error },
  message,
}: {
  command: PendingCommand;
  message: Message;
}): JSX.Element {
  const { outbox } = usePier();
  const session = useSession();
  const edit = (): void => {
    takeBack(session.id, message);
    outbox.dismiss(id);
  };
  return (
    <li>
      <span className={`tag ${error ? "bad" : ""}`}>{error ? "Refused" : "Pending"}</span>
      <span className="subject">{message.text.slice(0, 300)}</span>
      <small>{error?.message ?? (saved ? "Not stored yet" : "Too large to outlast a reload")}</small>
      {error && <IconButton icon={Pencil} label="Edit refused prompt" onClick={edit} />}
      {error && <IconButton icon={X} label="Discard refused prompt" onClick={() => outbox.dismiss(id)} />}
    </li>
  );
}

function takeBack(session: string, message: Message): void {
  Draft.of(session).takeBack(message);
  document.getElementById("prompt")?.focus();
}

function messageIn(pending: PendingCommand, session: string): Message | undefined {
  if (!("session" in pending.params) || pending.params.session !== session) return undefined;
  switch (pending.command) {
    case "prompt":
    case "steer":
    case "followUp":
    case "edit":
      return { text: pending.params.text, images: pending.params.images ?? [] };
    case "shell":
      return { text: `${pending.params.exclude ? "!!" : "!"}${pending.params.command}`, images: [] };
    default:
      return undefined;
  }
}
