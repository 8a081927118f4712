import { ArrowUp, Square } from "lucide-react";
import { type JSX, type KeyboardEvent, useState } from "react";
import { messageOf } from "./errors.ts";

interface Props {
  onSend(text: string): Promise<unknown>;
  /** Present while there is a run to stop. */
  onStop?: (() => void) | undefined;
}

/** The key code of an Enter that ends an IME composition in Safari, where `isComposing` is already false. */
const COMPOSING = 229;

export function Composer({ onSend, onStop }: Props): JSX.Element {
  const [text, setText] = useState("");
  const [sending, setSending] = useState(false);
  const [error, setError] = useState<string>();

  // The text stays in the box until the server has stored it.
  const send = async (): Promise<void> => {
    if (sending || text.trim() === "") return;
    setSending(true);
    setError(undefined);
    try {
      await onSend(text);
      setText("");
    } catch (refusal) {
      setError(messageOf(refusal));
    } finally {
      setSending(false);
    }
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || event.keyCode === COMPOSING) return;
    event.preventDefault();
    void send();
  };

  return (
    <div className="composer">
      {error && (
        <p className="error" role="alert">
          {error}
        </p>
      )}
      <textarea
        aria-label="Prompt"
        placeholder={onStop ? "Queue a follow-up" : "Ask the agent"}
        // biome-ignore lint/a11y/noAutofocus: typing here is what the page is for.
        autoFocus
        rows={2}
        value={text}
        readOnly={sending}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={onKeyDown}
      />
      {onStop && (
        <button type="button" onClick={onStop}>
          <Square size={14} /> Stop
        </button>
      )}
      <button type="button" className="primary" disabled={sending} onClick={() => void send()}>
        <ArrowUp size={16} /> {sending ? "Sending…" : "Send"}
      </button>
    </div>
  );
}
