import { ArrowUp, ImagePlus, Square, X } from "lucide-react";
import { type JSX, type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { Session } from "../../index.ts";
import type { Action } from "../session/actions.tsx";
import { useSignal } from "../state/signal.ts";
import { attempt } from "../state/toasts.ts";
import { TOUCH } from "../state/viewport.ts";
import { IconButton } from "../ui/IconButton.tsx";
import { isComposing, usePicker } from "../ui/Options.tsx";
import { Picture } from "../ui/Picture.tsx";
import { useCompletions } from "./completion.ts";
import type { Draft } from "./draft.ts";
import { toImages } from "./images.ts";
import type { Message, Timing } from "./sending.ts";

interface Props {
  draft: Draft;
  /** Absent before the session exists. */
  session?: Session;
  actions?: Action[];
  running?: boolean;
  onSend(message: Message, timing: Timing): void;
  /** The pickers, beside the buttons. */
  children: ReactNode;
}

export function Composer({ draft, session, actions = [], running = false, onSend, children }: Props): JSX.Element {
  const { text, images } = useSignal(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  const fileInput = useRef<HTMLInputElement>(null);
  /** Undefined while suggestions are dismissed. */
  const [caret, setCaret] = useState<number>();
  const caretToSet = useRef<number>(undefined);
  const blank = text.trim() === "" && images.length === 0;

  const completions = useCompletions(text.slice(0, caret ?? 0), session, actions);
  const picker = usePicker(
    "Suggestions",
    completions.map(({ label, hint, text: word, start }) => {
      const choose = (): void => {
        caretToSet.current = start + word.length;
        draft.change({ text: text.slice(0, start) + word + text.slice(caret) });
        setCaret(caretToSet.current);
      };
      return { key: label, label, hint, choose };
    }),
    ["Enter", "Tab"],
  );

  useLayoutEffect(() => {
    const at = caretToSet.current;
    caretToSet.current = undefined;
    if (at !== undefined) box.current?.setSelectionRange(at, at);
  });
  useEffect(() => {
    if (!TOUCH.matches) box.current?.focus();
  }, []);
  useDroppedImages(draft);

  const submit = (timing: Timing): void => {
    if (!blank) onSend({ text, images }, timing);
    session?.setTyping(false);
    if (!TOUCH.matches) box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event) || picker.onKeyDown(event)) return;
    if (event.key === "Escape") setCaret(undefined);
    const sends = !event.shiftKey && (!TOUCH.matches || event.ctrlKey || event.metaKey);
    if (event.key !== "Enter" || !sends) return;
    event.preventDefault();
    submit(event.altKey ? "queue" : "steer");
  };

  return (
    <div className="composer">
      {picker.list}
      {images.length > 0 && (
        <div className="pictures">
          {images.map((image, index) => (
            <div key={index} className="attached">
              <Picture {...image} alt={`Attached image ${index + 1}`} />
              <IconButton
                icon={X}
                label="Remove image"
                onClick={() => draft.change({ images: images.toSpliced(index, 1) })}
              />
            </div>
          ))}
        </div>
      )}
      {/* The copy in `data-text` is what makes the box grow. */}
      <div className="growing" data-text={text.slice(0, 5000)}>
        <textarea
          ref={box}
          id="prompt"
          aria-label="Prompt"
          placeholder={placeholderFor(session, running)}
          className={text.startsWith("!") ? "mono" : undefined}
          rows={1}
          value={text}
          {...picker.aria}
          onChange={({ target }) => {
            draft.change({ text: target.value });
            setCaret(target.selectionStart);
            session?.setTyping(target.value !== "");
          }}
          onSelect={({ currentTarget }) => caret !== undefined && setCaret(currentTarget.selectionStart)}
          onKeyDown={onKeyDown}
          onPaste={(event) => {
            // Copying from an office program gives the text and a picture of it. The text is what is meant.
            const { files, types } = event.clipboardData;
            if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
            event.preventDefault();
            attach(draft, files);
          }}
        />
      </div>
      <div className="controls">
        <input
          ref={fileInput}
          type="file"
          accept="image/*"
          multiple
          hidden
          onChange={({ target }) => {
            attach(draft, target.files);
            target.value = "";
          }}
        />
        <IconButton icon={ImagePlus} label="Attach images" onClick={() => fileInput.current?.click()} />
        {children}
        <span className="sending">
          {running && !blank && (
            <button type="button" title="Run it after this run (Alt+Enter)" onClick={() => submit("queue")}>
              Queue
            </button>
          )}
          {running && !blank && (
            <button
              type="button"
              className="primary"
              title="Tell it at its next turn (Enter)"
              onClick={() => submit("steer")}
            >
              Steer
            </button>
          )}
          {running && session && (
            <IconButton icon={Square} className="icon stop" label="Stop" onClick={() => attempt(session.abort())} />
          )}
          {!running && (
            <IconButton
              icon={ArrowUp}
              className="icon primary"
              label="Send"
              disabled={blank}
              onClick={() => submit("queue")}
            />
          )}
        </span>
      </div>
    </div>
  );
}

function placeholderFor(session: Session | undefined, running: boolean): string {
  if (!session) return "What shall we work on?";
  return running ? "Steer the agent, or queue a prompt" : "Prompt, /command, @file or !shell";
}

function attach(draft: Draft, files: FileList | null): void {
  const reading = toImages([...(files ?? [])], draft.get().images.length);
  attempt(reading.then((added) => draft.change({ images: [...draft.get().images, ...added] })));
}

/** Anywhere on the page, since a near miss would have the browser leave for the file. */
function useDroppedImages(draft: Draft): void {
  useEffect(() => {
    const handle = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") attach(draft, event.dataTransfer.files);
    };
    const listening = new AbortController();
    addEventListener("dragover", handle, { signal: listening.signal });
    addEventListener("drop", handle, { signal: listening.signal });
    return () => listening.abort();
  }, [draft]);
}
