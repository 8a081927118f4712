/** How a prompt has turned out, for programs that do not follow its run. */

import Type, { type Static } from "typebox";
import { Usage } from "./items.ts";
import { Id, Nullable } from "./scalars.ts";

/** How the work on a prompt ended. */
export const RunOutcome = Type.Enum(["done", "failed", "stopped"]);
export type RunOutcome = Static<typeof RunOutcome>;

export const PromptResult = Type.Object({
  prompt: Id,
  status: Type.Enum(["running", "waiting", "done", "failed", "stopped"], {
    description: "A queued prompt counts as running. Waiting means that a dialog needs an answer.",
  }),
  text: Nullable(Type.String({ description: "The last reply, once the work has ended." })),
  output: Type.Unknown({ description: "The answer as JSON, if a task with an outputSchema is done. Otherwise null." }),
  error: Nullable(Type.String({ description: "Why the work failed or stopped." })),
  usage: Usage,
});
export type PromptResult = Static<typeof PromptResult>;

export function isUnderWay({ status }: Pick<PromptResult, "status">): boolean {
  return status === "running" || status === "waiting";
}

/** The id of the prompt with which Pier asks again for an answer that fits the `outputSchema` of `prompt`. */
export function correctionId(prompt: string, attempt: number): string {
  return `${prompt}.${attempt}`;
}

export function isCorrectionOf(prompt: string, id: string | undefined): boolean {
  return id?.startsWith(`${prompt}.`) ?? false;
}
