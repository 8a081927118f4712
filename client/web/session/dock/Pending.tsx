/** The rows for commands that the server has not confirmed. A command can be withdrawn until it is sent. */

import { Pencil, X } from "lucide-react";
import { type JSX, useState } from "react";
import type { PendingCommand } from "../../../index.ts";
import { Draft } from "../../composer/draft.ts";
import { labelOf, messageIn } from "../../composer/pending.ts";
import { focusPromptBox } from "../../composer/prompt-box.ts";
import type { Message } from "../../composer/sending.ts";
import { usePier, useRights, useSession, useStatus } from "../../state/context.ts";
import { Button } from "../../ui/Button.tsx";
import { CopyButton } from "../../ui/CopyButton.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { useElapsed } from "../../util/elapsed.ts";
import { RowEditor } from "./RowEditor.tsx";

/** A command that is answered within this time gets no row, which would only flash. */
const SLOW_MS = 1000;
const SHOWN_LENGTH = 300;
const ALREADY_SENT = "That has just been sent to the server.";

export function Pending({ command }: { command: PendingCommand }): JSX.Element | null {
  const message = messageIn(command);
  // A pending edit shows its text in the row of the queued prompt. Only a refused edit shows its text here.
  if (!message || (command.command === "editQueued" && !command.error)) return <PendingAction command={command} />;
  return command.error ? (
    <Refused command={command} message={message} />
  ) : (
    <PendingMessage command={command} message={message} />
  );
}

export function WithdrawButton({ command: { id, sent } }: { command: PendingCommand }): JSX.Element | null {
  const { outbox } = usePier();
  const withdraw = (): void => {
    if (!outbox.withdraw(id)) throw new Error(ALREADY_SENT);
  };
  return sent ? null : <Button icon={X} label="Withdraw" act={withdraw} />;
}

function PendingAction({ command }: { command: PendingCommand }): JSX.Element | null {
  const offline = useStatus() !== "live";
  const slow = useElapsed(SLOW_MS);
  if (!offline && !slow) return null;
  return (
    <li>
      <span className="tag">Pending</span>
      <span className="subject">{labelOf(command)}</span>
      <small>{progressOf(command)}</small>
      <WithdrawButton command={command} />
    </li>
  );
}

interface MessageProps {
  command: PendingCommand;
  message: Message;
}

function PendingMessage({ command, message: { text } }: MessageProps): JSX.Element {
  const { outbox } = usePier();
  const [editing, setEditing] = useState(false);
  const save = (edited: string): void => {
    if (edited.trim() === "") throw new Error("The prompt is empty. Withdraw it instead.");
    if (!outbox.edit(command.id, edited)) throw new Error(ALREADY_SENT);
  };
  if (editing) {
    return (
      <li>
        <RowEditor text={text} onSave={save} onClose={() => setEditing(false)} />
      </li>
    );
  }
  return (
    <li>
      <span className="tag">{command.command === "steer" ? "Pending steer" : "Pending"}</span>
      <span className="subject">{text.slice(0, SHOWN_LENGTH)}</span>
      <small>{command.saved ? progressOf(command) : "Too large to outlast a reload"}</small>
      {!command.sent && command.command !== "shell" && (
        <IconButton icon={Pencil} label="Edit pending prompt" onClick={() => setEditing(true)} />
      )}
      <WithdrawButton command={command} />
    </li>
  );
}

function Refused({ command: { id, error }, message }: MessageProps): JSX.Element {
  const { outbox } = usePier();
  const session = useSession();
  const { drives } = useRights();
  const edit = (): void => {
    Draft.of(session.id).takeBack(message);
    outbox.dismiss(id);
    focusPromptBox();
  };
  return (
    <li>
      <span className="tag bad">Refused</span>
      <span className="subject">{message.text.slice(0, SHOWN_LENGTH)}</span>
      <small>{error?.message}</small>
      {drives ? (
        <IconButton icon={Pencil} label="Edit refused prompt" onClick={edit} />
      ) : (
        <CopyButton text={message.text} label="Copy refused prompt" />
      )}
      <IconButton icon={X} label="Discard refused prompt" onClick={() => outbox.dismiss(id)} />
    </li>
  );
}

function progressOf({ sent }: PendingCommand): string {
  return sent ? "Sent, not confirmed" : "Not sent yet";
}
