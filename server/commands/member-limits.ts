/** Applies an account's limits to what a command is about to make or list. A session applies them again when it runs. */

import type { Params } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { matchesModel } from "../../protocol/team.ts";
import { can } from "../access/can.ts";
import { modelNotAllowed } from "../common/errors.ts";
import { withoutAddress } from "../common/models.ts";
import type { AvailableModel } from "../common/port/to-agent.ts";
import type { Context } from "./define.ts";

export function needsSandbox({ sandboxRules, principal }: Context): boolean {
  return sandboxRules.required || principal.member?.limits.needsSandbox === true;
}

/** Whether the caller has the shell of the server's user, and so can read the providers' keys anyway. */
export function hasHost({ principal }: Pick<Context, "principal">): boolean {
  return can(principal, { role: "trusted" }, undefined);
}

/** The models that the caller may choose. A project's own are listed only for somebody who may run its code. */
export async function modelsFor(context: Context, session: string | undefined): Promise<AvailableModel[]> {
  const { sessions, principal } = context;
  const models = await sessions.models(hasHost(context) ? session : undefined);
  const allowed = models.filter(({ model }) => principal.member?.limits.mayCall(model) ?? true);
  return hasHost(context) ? allowed : allowed.map((listed) => ({ ...listed, json: withoutAddress(listed.json) }));
}

/** Resolves with the name to use. Without a name, a person with a list of models gets the first of those. */
export async function chooseModel(context: Context, name: string | undefined): Promise<string | undefined> {
  const patterns = context.principal.member?.models;
  if (!patterns) return name;
  const models = (await modelsFor(context, undefined)).map(({ model }) => model);
  const wanted = name?.trim().toLowerCase();
  const [chosen] =
    wanted === undefined
      ? patterns.flatMap((pattern) => models.filter((model) => matchesModel(pattern, model)))
      : models.filter((model) =>
          [`${model.provider}/${model.id}`, model.id].some((one) => one.toLowerCase() === wanted),
        );
  if (chosen) return `${chosen.provider}/${chosen.id}`;
  if (name !== undefined) throw modelNotAllowed(name);
  throw new PierError("unknown_model", "The server has none of the models that this account may use. Ask an admin.");
}

/** Checks a new session's directory and model against the caller's account, and fills in the account's defaults. */
export async function withinLimits(options: Params<"create">, context: Context): Promise<Params<"create">> {
  if (!context.principal.member) return options;
  const cwd = await context.directories.resolve(options.cwd);
  const model = await chooseModel(context, options.model);
  return { ...options, cwd, ...(model !== undefined && { model }) };
}
