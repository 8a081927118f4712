/** The dialogs that the agent waits on. They are not modal, since deciding often takes a look at the transcript. */

import { type FormEvent, type JSX, useState } from "react";
import type { Answer, Dialog } from "../../index.ts";
import { useNow, useRights, useSession, useSessionPart } from "../state/context.ts";
import { seconds } from "../state/format.ts";
import { useLoad } from "../state/loading.ts";
import { attempt } from "../state/toasts.ts";
import { TOUCH } from "../state/viewport.ts";
import { field, parseObject } from "../transcript/calls.ts";
import { Input } from "../transcript/ToolBody.tsx";

/** The arguments that a tool's own view shows. Any others are shown as JSON, so that nothing is approved unseen. */
const SHOWN_FIELDS: Record<string, string[]> = {
  bash: ["command", "timeout"],
  codemode: ["code"],
  write: ["path", "content"],
  edit: ["path", "edits"],
};

export function Questions(): JSX.Element[] {
  const dialogs = useSessionPart(({ snapshot }) => snapshot.dialogs);
  return dialogs.map((dialog) => <Question key={dialog.id} dialog={dialog} />);
}

function Question({ dialog }: { dialog: Dialog }): JSX.Element {
  const session = useSession();
  const { drives } = useRights();
  const { id, kind, title, expiresAt } = dialog;
  const [answering, setAnswering] = useState(false);
  const now = useNow(expiresAt !== null);
  const fetched = useLoad(() => dialog.full && session.fullText(dialog), [id]).value;
  const text = dialog.full ? fetched : dialog.text;

  const answer = (given: Answer): void => {
    // The focus would be lost with the control that has it.
    if (!TOUCH.matches) document.getElementById("prompt")?.focus();
    setAnswering(true);
    attempt(session.answer(id, given).finally(() => setAnswering(false)));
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
          <Choices dialog={dialog} text={text} answer={answer} />
        </fieldset>
      )}
    </section>
  );
}

function hasOwnView(tool: string, json: string): boolean {
  return Object.keys(parseObject(json) ?? {}).every(
    (name) => Object.hasOwn(SHOWN_FIELDS, tool) && SHOWN_FIELDS[tool]?.includes(name),
  );
}

function Choices({ dialog, text, answer }: { dialog: Dialog; text: string; answer(given: Answer): void }): JSX.Element {
  const { kind, title, options = [] } = dialog;
  const button = (label: string, given: Answer, className?: string): JSX.Element => (
    <button key={label} type="button" className={className} onClick={() => answer(given)}>
      {label}
    </button>
  );
  const submit = (toAnswer: (typed: string) => Answer) => (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    answer(toAnswer(String(new FormData(event.currentTarget).get("typed"))));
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
          <button type="submit">Deny</button>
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
            <textarea name="typed" aria-label={title} rows={6} defaultValue={text} />
          ) : (
            <input name="typed" aria-label={title} placeholder={text} autoComplete="off" />
          )}
          <button type="submit" className="primary">
            Submit
          </button>
          {dismiss}
        </form>
      );
  }
}
