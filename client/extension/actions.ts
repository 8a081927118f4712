/** Carries out in pi what people have asked of the session through the server. */

import { abortNotice } from "../../local/pier-entries.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { SlashCommand } from "../../protocol/finding.ts";
import type { HolderRequest, HolderResult } from "../../protocol/holding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Actor } from "../../protocol/people.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Dialogs } from "./dialogs.ts";
import { appendNotice, describeModel, type Pi, type PiModel } from "./pi.ts";
import type { Run } from "./run.ts";

const PASSED_ON = ["already_answered", "not_found", "unknown_model", "busy"] as const;

export interface Targets {
  pi: Pi;
  run: Run;
  dialogs: Dialogs;
  /** The person at the terminal. */
  holder: Actor;
}

/** Never rejects. */
export async function carryOut(request: HolderRequest, targets: Targets): Promise<HolderResult> {
  const { id } = request;
  try {
    const list = await act(request, targets);
    return { id, json: list && JSON.stringify(list) };
  } catch (error) {
    const code = PASSED_ON.find((known) => error instanceof PierError && error.code === known) ?? "held";
    return { id, error: { code, message: messageOf(error) } };
  }
}

async function act(
  { id, action, by }: HolderRequest,
  { pi, run, dialogs, holder }: Targets,
): Promise<object[] | undefined> {
  const { api, context } = pi;
  switch (action.type) {
    case "abort":
      if (await run.abort(action.run)) appendNotice(pi, abortNotice(by ?? holder));
      return;
    case "answer":
      dialogs.answer(action.dialog, action.answer, by ?? holder);
      return;
    case "compact":
      run.compact(id, action.instructions);
      return;
    case "rename":
      api.setSessionName(action.name);
      return;
    case "setModel":
      if (await api.setModel(findModel(pi, action.model))) return;
      throw new PierError("unknown_model", `The terminal has no key for ${action.model}.`);
    case "setThinkingLevel":
      api.setThinkingLevel(action.level);
      return;
    case "models":
      return context.modelRegistry.getAvailable().map(describeModel);
    case "commands":
      return slashCommands(pi);
    default:
      throw new Error("The extension in the terminal is too old for that. Update it.");
  }
}

function findModel({ context }: Pi, name: string): PiModel {
  const available = context.modelRegistry.getAvailable();
  const wanted = name.trim().toLowerCase();
  const byName = available.filter(({ provider, id }) => `${provider}/${id}`.toLowerCase() === wanted);
  const [model, second] = byName.length > 0 ? byName : available.filter(({ id }) => id.toLowerCase() === wanted);
  if (model && !second) return model;
  const fault = model ? "has several models named" : "has no model";
  throw new PierError("unknown_model", `The terminal ${fault} ${JSON.stringify(name)}. Name one as provider/id.`);
}

function slashCommands({ api }: Pi): SlashCommand[] {
  return api
    .getCommands()
    .filter(({ name }) => name !== "pier")
    .map(({ name, description, source }) => {
      return { name, description: firstBytes(String(description ?? ""), LIMITS.previewBytes), source };
    });
}
