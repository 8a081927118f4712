import { ArrowUp, Paperclip, Square } from "lucide-react";
import { type JSX, type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { Session } from "../../index.ts";
import type { Action } from "../state/actions.ts";
import { usePier } from "../state/context.ts";
import { attempt } from "../state/toasts.ts";
import { Button, useSettled } from "../ui/Button.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { isComposing, usePicker } from "../ui/Options.tsx";
import { useSignal } from "../util/signal.ts";
import { TOUCH } from "../util/viewport.ts";
import { AttachedList } from "./AttachedList.tsx";
import { readAttached } from "./attachments.ts";
import { type Completion, useCompletions } from "./completion.ts";
import type { Draft } from "./draft.ts";
import { type ChosenDirectory, isInside } from "./mentions.ts";
import { PROMPT_BOX_ID } from "./prompt-box.ts";
import { isSecondEnter } from "./second-enter.ts";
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
  const { directAccess } = usePier();
  const { text, images, files } = useSignal(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  const fileInput = useRef<HTMLInputElement>(null);
  /** Undefined while suggestions are dismissed. */
  const [caret, setCaret] = useState<number>();
  const caretToSet = useRef<number>(undefined);
  // The machine of a terminal that holds the session would not have any other file.
  const onlyImages = session?.snapshot.hold !== undefined;
  const blank = text.trim() === "" && images.length + files.length === 0;

  const [directory, setDirectory] = useState<ChosenDirectory>();
  const completions = useCompletions(text.slice(0, caret ?? 0), directory, session, actions);
  const accept = ({ text: word, start, closing = "", replacesQuote, isDirectory }: Completion): void => {
    const before = text.slice(0, start) + word;
    const after = replacesQuote ? text.slice(caret).replace(/^"/, "") : text.slice(caret);
    caretToSet.current = before.length;
    draft.change({ text: before + closing + after });
    setCaret(before.length);
    setDirectory(isDirectory ? { start, before } : undefined);
  };
  const picker = usePicker(
    "Suggestions",
    completions.map((completion) => {
      const { label, hint, doubtful } = completion;
      return { key: label, label, hint, doubtful, choose: () => accept(completion) };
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
  useDroppedFiles(draft);

  const submit = (timing: Timing): void => {
    if (!blank) onSend({ text, images, files }, timing);
    session?.setTyping(false);
    if (!TOUCH.matches) box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event) || picker.onKeyDown(event)) return;
    if (event.key === "Escape") setCaret(undefined);
    const sends = !event.shiftKey && (!TOUCH.matches || event.ctrlKey || event.metaKey);
    if (event.key !== "Enter" || !sends) return;
    event.preventDefault();
    if (!isSecondEnter(event)) submit(event.altKey ? "queue" : "steer");
  };

  return (
    <div className="composer">
      {picker.list}
      <AttachedList draft={draft} />
      {/* The hidden copy of the text in `data-text` makes the box grow. */}
      <div className="growing" data-text={text.slice(0, 5000)}>
        <textarea
          ref={box}
          id={PROMPT_BOX_ID}
          aria-label="Prompt"
          placeholder={placeholderFor(session, running, directAccess)}
          className={text.startsWith("!") ? "mono" : undefined}
          rows={1}
          value={text}
          {...picker.aria}
          onChange={({ target }) => {
            draft.change({ text: target.value });
            setCaret(target.selectionStart);
            if (directory && !isInside(directory, target.value.slice(0, target.selectionStart)))
              setDirectory(undefined);
            session?.setTyping(target.value !== "");
          }}
          onSelect={({ currentTarget }) => caret !== undefined && setCaret(currentTarget.selectionStart)}
          onKeyDown={onKeyDown}
          onPaste={(event) => {
            // Copying from an office program gives both the text and a picture of it. The person wants the text.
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
          accept={onlyImages ? "image/*" : undefined}
          multiple
          hidden
          onChange={({ target }) => {
            attach(draft, target.files);
            target.value = "";
          }}
        />
        <IconButton
          icon={Paperclip}
          label={onlyImages ? "Attach images" : "Attach files"}
          onClick={() => fileInput.current?.click()}
        />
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
          {running && session && <StopButton session={session} />}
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

/** Stop replaces Send, even when somebody else starts the run, so it ignores clicks for a moment. */
function StopButton({ session }: { session: Session }): JSX.Element {
  const settled = useSettled();
  return (
    <Button icon={Square} className="icon stop" label="Stop" aria-disabled={!settled} act={() => session.abort()} />
  );
}

function placeholderFor(session: Session | undefined, running: boolean, directAccess: boolean): string {
  if (!session) return "What shall we work on?";
  if (running) return "Steer the agent, or queue a prompt";
  return session.snapshot.hold || !directAccess ? "Prompt or /command" : "Prompt, /command, @file or !shell";
}

function attach(draft: Draft, chosen: FileList | null): void {
  const add = async (): Promise<void> => {
    const added = await readAttached([...(chosen ?? [])], draft.get());
    const { images, files } = draft.get();
    draft.change({ images: [...images, ...added.images], files: [...files, ...added.files] });
  };
  attempt(add());
}

/** Accepts a drop anywhere on the page. Otherwise a drop that missed the box would make the browser open the file. */
function useDroppedFiles(draft: Draft): void {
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
