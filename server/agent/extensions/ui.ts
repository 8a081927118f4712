/** The `ctx.ui` that pi's extensions get: dialogs, notifications, status lines and widgets, for viewers to see. */

import { stripVTControlCharacters } from "node:util";
import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Answer, Notification, Question } from "../../../protocol/dialogs.ts";
import type { Host } from "../port/host.ts";
import { label } from "../transcript/blocks.ts";

/**
 * @param inert pi's own context for running with no screen. It supplies the theme, and stubs for everything that only a
 *   terminal can do.
 * @param stopSignals Returns the abort signals of the work that is under way. They cancel a dialog, since that work
 *   cannot stop while it waits for an answer.
 */
export function extensionUi(
  inert: ExtensionUIContext,
  host: Host,
  stopSignals: () => (AbortSignal | undefined)[],
): ExtensionUIContext {
  const ask = (question: Question, options?: ExtensionUIDialogOptions): Promise<Answer> => {
    const signal = AbortSignal.any([options?.signal, ...stopSignals()].filter((one) => one !== undefined));
    const timeout = Number(options?.timeout);
    const timeoutMs = Number.isFinite(timeout) ? timeout : undefined;
    return host.ask({ ...question, title: plain(question.title), timeoutMs }, signal);
  };
  const notify = (level: Notification["level"], text: unknown): void => {
    host.display({ type: "notify", level, text: plain(text) });
  };

  return {
    ...inert,
    async select(title, options, settings) {
      const shown = options.map(plain);
      const { value } = await ask({ kind: "select", title, text: "", options: shown }, settings);
      return value === undefined ? undefined : options[shown.indexOf(value)];
    },
    confirm: async (title, message, settings) =>
      (await ask({ kind: "confirm", title, text: plain(message) }, settings)).confirmed ?? false,
    input: async (title, placeholder, settings) =>
      (await ask({ kind: "input", title, text: plain(placeholder) }, settings)).value,
    editor: async (title, prefill) => (await ask({ kind: "editor", title, text: String(prefill ?? "") })).value,
    custom(...parameters) {
      notify("warning", "An extension tried to open a screen that only pi's terminal can show.");
      return inert.custom(...parameters);
    },

    notify: (text, level) => notify(level === "warning" || level === "error" ? level : "info", text),
    setEditorText: (text) => notify("draft", text),
    pasteToEditor: (text) => notify("draft", text),
    setTitle: (text) => host.display({ type: "title", text: plain(text) }),
    setStatus: (key, text) => host.display({ type: "status", key: label(key), text: plain(text) }),
    setWidget(key, lines, settings) {
      // A widget that is given as a function draws on a terminal, so it cannot be shown.
      if (typeof lines === "function") return;
      const placement = settings?.placement === "belowEditor" ? "belowEditor" : "aboveEditor";
      host.display({ type: "widget", key: label(key), text: plain(lines?.join("\n")), placement });
    },
  };
}

/** Extensions colour their text for a terminal, and an extension in plain JavaScript can pass a value of any type. */
function plain(text: unknown): string {
  return stripVTControlCharacters(String(text ?? "")).toWellFormed();
}
