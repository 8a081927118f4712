import { type JSX, type KeyboardEvent, useEffect, useRef, useState } from "react";
import { Draft } from "../../composer/draft.ts";
import { focusPromptBox } from "../../composer/prompt-box.ts";
import { useSession } from "../../state/context.ts";
import { toast } from "../../state/toasts.ts";
import { Button, useOnce } from "../../ui/Button.tsx";
import { isComposing } from "../../ui/Options.tsx";
import { TOUCH } from "../../util/viewport.ts";

interface Props {
  text: string;
  /** The editor stays open if this is refused. */
  onSave(text: string): unknown;
  onClose(): void;
}

/**
 * Edits a prompt in its row of the queue. If the row disappears or the page closes during the edit, the new text is
 * kept in the prompt box.
 */
export function RowEditor({ text: before, onSave, onClose }: Props): JSX.Element {
  const session = useSession();
  const [text, setText] = useState(before);
  const [saving, run] = useOnce();
  const box = useRef<HTMLTextAreaElement>(null);
  const unsaved = useRef<string>(undefined);

  useEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(before.length, before.length);
    const keep = (): void => {
      if (unsaved.current === undefined) return;
      Draft.of(session.id).takeBack({ text: unsaved.current, images: [] });
      unsaved.current = undefined;
      toast("Your edit of a queued prompt was not saved. Its text is in that session's prompt box.", "warning");
    };
    addEventListener("pagehide", keep);
    return () => {
      removeEventListener("pagehide", keep);
      keep();
    };
  }, [session, before]);

  const close = (): void => {
    unsaved.current = undefined;
    onClose();
    if (!TOUCH.matches) focusPromptBox();
  };
  const save = (): void =>
    run(async () => {
      const edited = text === before ? undefined : text;
      // The row can disappear as soon as the server has stored the edit, before the answer arrives.
      unsaved.current = undefined;
      try {
        if (edited !== undefined) await onSave(edited);
      } catch (refusal) {
        if (box.current) unsaved.current = edited;
        else Draft.of(session.id).takeBack({ text, images: [] });
        throw refusal;
      }
      if (box.current) close();
    });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event)) return;
    if (event.key === "Escape") close();
    if (event.key !== "Enter" || event.shiftKey || TOUCH.matches) return;
    event.preventDefault();
    if (!event.repeat) save();
  };
  return (
    <div className="choices row-editor">
      <textarea
        ref={box}
        aria-label="Queued prompt"
        rows={3}
        value={text}
        readOnly={saving}
        onChange={({ target }) => {
          setText(target.value);
          unsaved.current = target.value === before ? undefined : target.value;
        }}
        onKeyDown={onKeyDown}
      />
      <Button label="Save" className="primary" aria-disabled={saving} act={save} />
      <Button label={saving ? "Hide" : "Cancel"} act={close} />
    </div>
  );
}
