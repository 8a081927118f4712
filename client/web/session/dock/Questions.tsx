/** The dialogs that the agent waits on. They are not modal, since deciding often takes a look at the transcript. */

import type { FormEvent, JSX } from "react";
import type { Answer, Dialog } from "../../../index.ts";
import { useOutbox } from "../../composer/pending.ts";
import { focusPromptBox } from "../../composer/prompt-box.ts";
import { useNow, useRights, useSession, useSessionPart, useStatus } from "../../state/context.ts";
import { useLoad } from "../../state/loading.ts";
import { attempt } from "../../state/toasts.ts";
import { field, parseObject } from "../../transcript/rows/calls.ts";
import { Input } from "../../transcript/views/ToolBody.tsx";
import { Button, useSettled } from "../../ui/Button.tsx";
import { seconds } from "../../util/format.ts";
import { remember, storageKey } from "../../util/signal.ts";
import { TOUCH } from "../../util/viewport.ts";

/** The arguments that a tool's own view shows. Any others are shown as JSON, so that nothing is approved unseen. */
const SHOWN_FIELDS: Record<string, string[]> = {
  bash: ["command", "timeout"],
  codemode: ["code"],
  write: ["path", "content"],
  edit: ["path", "edits"],
};

export function Questions(): JSX.Element[] {
  const dialogs = useSessionPart(({ snapshot }) => snapshot.dialogs);
  const settled = useSettled(dialogs.map(({ id }) => id).join());
  return dialogs.map((dialog) => <Question key={dialog.id} dialog={dialog} settled={settled} />);
}

function Question({ dialog, settled }: { dialog: Dialog; settled: boolean }): JSX.Element {
  const session = useSession();
  const { drives } = useRights();
  const { id, kind, title, expiresAt } = dialog;
  const answering = useOutbox().some(({ command, params }) => command === "answer" && params.dialog === id);
  const offline = useStatus() !== "live";
  const now = useNow(expiresAt !== null);
  const fetched = useLoad(() => dialog.full && session.fullText(dialog), [id]).value;
  const text = dialog.full ? fetched : dialog.text;

  const answer = (given: Answer): void => {
    // The focused control is about to disappear, so move the focus first.
    if (!TOUCH.matches) focusPromptBox();
    attempt(session.answer(id, given).then(() => sessionStorage.removeItem(editorKey(id))));
  };
  const heading = kind === "approval" ? `Allow ${title} ${field(text ?? "", "path") ?? ""}`.trim().concat("?") : title;
  return (
    <section className="question" aria-label={heading}>
      <header>
        <h2 className="plain">{heading}</h2>
        {expiresAt !== null && <small>{seconds(expiresAt - now)} left</small>}
      </header>
      {text && kind === "approval" && <Input name={hasOwnView(title, text) ? title : ""} json={text} />}
      {text && (kind === "confirm" || kind === "select") && <p className="plain">{text}</p>}
      {!drives && <small>Waiting for somebody who can answer.</small>}
      {drives && text !== undefined && (
        <fieldset disabled={answering}>
          <Choices dialog={dialog} text={text} settled={settled} answer={answer} />
        </fieldset>
      )}
      {answering && offline && <small role="status">Your answer is waiting for the server.</small>}
    </section>
  );
}

function hasOwnView(tool: string, json: string): boolean {
  return Object.keys(parseObject(json) ?? {}).every(
    (name) => Object.hasOwn(SHOWN_FIELDS, tool) && SHOWN_FIELDS[tool]?.includes(name),
  );
}

interface ChoicesProps {
  dialog: Dialog;
  text: string;
  settled: boolean;
  answer(given: Answer): void;
}

function Choices({ dialog, text, settled, answer }: ChoicesProps): JSX.Element {
  const { kind, title, options = [] } = dialog;
  const button = (label: string, given: Answer, className?: string): JSX.Element => (
    <Button key={label} label={label} className={className} aria-disabled={!settled} act={() => answer(given)} />
  );
  const submit = (toAnswer: (typed: string) => Answer) => (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    if (settled) answer(toAnswer(String(new FormData(event.currentTarget).get("typed"))));
  };
  const dismiss = button("Dismiss", { cancelled: true });

  switch (kind) {
    case "approval":
      return (
        <form
          className="choices"
          onSubmit={submit((reason) => ({ decision: "deny", reason: reason.trim() || undefined }))}
        >
          {button("Allow", { decision: "allow" }, "primary")}
          {button(`Always allow ${title}`, { decision: "always" })}
          <input name="typed" aria-label="Reason for denying" placeholder="Reason, if you deny" maxLength={4000} />
          <button type="submit" aria-disabled={!settled || undefined}>
            Deny
          </button>
        </form>
      );
    case "confirm":
      return (
        <div className="choices">
          {button("Yes", { confirmed: true }, "primary")}
          {button("No", { confirmed: false })}
        </div>
      );
    case "select":
      return (
        <div className="choices">
          {[...new Set(options)].map((value) => button(value, { value }))}
          {dismiss}
        </div>
      );
    default:
      return (
        <form className="choices" onSubmit={submit((value) => ({ value }))}>
          {kind === "editor" ? (
            <Editor dialog={dialog} text={text} />
          ) : (
            <input name="typed" aria-label={title} placeholder={text} autoComplete="off" />
          )}
          <button type="submit" className="primary" aria-disabled={!settled || undefined}>
            Submit
          </button>
          {dismiss}
        </form>
      );
  }
}

/** The editor's text survives a reload of the tab. A one-line input's text does not, since it is often a secret. */
function Editor({ dialog: { id, title }, text }: { dialog: Dialog; text: string }): JSX.Element {
  return (
    <textarea
      name="typed"
      aria-label={title}
      rows={6}
      defaultValue={sessionStorage.getItem(editorKey(id)) ?? text}
      onChange={({ target }) => remember(editorKey(id), target.value, sessionStorage)}
    />
  );
}

function editorKey(dialog: string): string {
  return storageKey(`editor ${dialog}`);
}
