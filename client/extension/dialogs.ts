/** Shows each dialog in the terminal and to the session's viewers at once. The first answer to arrive here wins. */

import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import { answerNotice } from "../../local/pier-entries.ts";
import type { Answer, Question } from "../../protocol/dialogs.ts";
import { PierError } from "../../protocol/errors.ts";
import type { HolderStatus } from "../../protocol/holding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Actor } from "../../protocol/people.ts";
import { newKey } from "../requests.ts";
import { openEditor } from "./editor-dialog.ts";
import { appendNotice, type Pi } from "./pi.ts";

export interface Answered {
  answer: Answer;
  /** Undefined if the answer came from the terminal. */
  by?: Actor | undefined;
}

interface Open {
  question: Question;
  settle(answered: Answered): void;
}

type Wrapped = Pick<ExtensionUIContext, "confirm" | "select" | "input" | "editor" | "custom" | "notify">;

export interface DialogsListener {
  changed(): void;
  notified(level: "info" | "warning" | "error", text: string): void;
}

export class Dialogs {
  /** pi's own functions. What they show stays in the terminal. */
  readonly local: Wrapped;
  /** How many screens of extensions' own are open. */
  customScreens = 0;
  private readonly ui: ExtensionUIContext;
  private readonly open = new Map<string, Open>();
  private readonly answeredBy = new Map<string, string>();

  constructor(
    private readonly pi: Pi,
    private readonly listener: DialogsListener,
  ) {
    this.ui = pi.context.ui;
    const { confirm, select, input, editor, custom, notify } = this.ui;
    this.local = { confirm, select, input, editor, custom, notify };
    // pi gives all extensions the same object, so this reaches their dialogs too.
    Object.assign(this.ui, this.wrappers());
  }

  get shown(): HolderStatus["dialogs"] {
    return [...this.open].slice(0, LIMITS.dialogs).map(([id, { question }]) => ({ id, question }));
  }

  get waiting(): boolean {
    return this.open.size > 0 || this.customScreens > 0;
  }

  /** @param askHere Shows the dialog in the terminal, until the signal is aborted. */
  ask(question: Question, askHere: (signal: AbortSignal) => Promise<Answer>): Promise<Answered> {
    const id = newKey();
    const closed = new AbortController();
    const { promise, resolve, reject } = Promise.withResolvers<Answered>();
    const close = (): boolean => {
      closed.abort();
      this.listener.changed();
      return this.open.delete(id);
    };
    const settle = (answered: Answered): void => {
      if (!close()) return;
      this.answeredBy.set(id, answered.by?.name ?? "Somebody at the terminal");
      resolve(answered);
    };
    this.open.set(id, { question: { ...question, text: question.text.slice(0, LIMITS.promptBytes) }, settle });
    this.listener.changed();
    askHere(closed.signal).then(
      (answer) => settle({ answer }),
      (error: unknown) => close() && reject(error),
    );
    return promise;
  }

  /** Takes an answer that came through the server. */
  answer(id: string, answer: Answer, by: Actor): void {
    const first = this.answeredBy.get(id);
    if (first) throw new PierError("already_answered", `${first} has already answered that.`);
    const open = this.open.get(id);
    if (!open) throw new PierError("not_found", "That dialog is no longer open.");
    appendNotice(this.pi, answerNotice(open.question, answer, by));
    open.settle({ answer, by });
  }

  /** Open dialogs stay open in the terminal. */
  unwrap(): void {
    Object.assign(this.ui, this.local);
  }

  private wrappers(): Wrapped {
    const { local, listener } = this;
    const share = async (
      question: Question,
      given: ExtensionUIDialogOptions | undefined,
      askHere: (options: ExtensionUIDialogOptions & { signal: AbortSignal }) => Promise<Answer>,
    ): Promise<Answer> => {
      const { answer } = await this.ask(asText(question, given), (closed) =>
        askHere({ ...given, signal: given?.signal ? AbortSignal.any([closed, given.signal]) : closed }),
      );
      return answer.cancelled ? {} : answer;
    };
    const valued = async (asking: Promise<string | undefined>): Promise<Answer> => ({ value: await asking });

    return {
      confirm: async (title, text, given) => {
        const { confirmed = false } = await share({ kind: "confirm", title, text }, given, async (options) => ({
          confirmed: await local.confirm(title, text, options),
        }));
        return confirmed;
      },
      select: async (title, choices, given) => {
        const question = { kind: "select", title, text: "", options: choices } as const;
        return (await share(question, given, (options) => valued(local.select(title, choices, options)))).value;
      },
      input: async (title, text, given) => {
        const question = { kind: "input", title, text: text ?? "" } as const;
        return (await share(question, given, (options) => valued(local.input(title, text, options)))).value;
      },
      editor: async (title, text) => {
        const askHere = ({ signal }: { signal: AbortSignal }): Promise<Answer> =>
          valued(openEditor(this.ui, () => local.editor(title, text), signal));
        return (await share({ kind: "editor", title, text: text ?? "" }, undefined, askHere)).value;
      },
      custom: (factory, options) => {
        this.customScreens++;
        listener.changed();
        return local.custom(factory, options).finally(() => {
          this.customScreens--;
          listener.changed();
        });
      },
      notify: (text, level) => {
        local.notify(text, level);
        listener.notified(level === "warning" || level === "error" ? level : "info", String(text));
      },
    };
  }
}

/** Extensions are not type-checked, and the server refuses a report that holds anything but text here. */
function asText({ kind, title, text, options }: Question, given: ExtensionUIDialogOptions | undefined): Question {
  const choices = options?.slice(0, LIMITS.dialogOptions).map(String);
  return {
    kind,
    title: String(title),
    text: String(text ?? ""),
    options: choices,
    timeoutMs: Number(given?.timeout) || 0,
  };
}
