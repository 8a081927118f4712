/** Brings a loaded session's model up to date with pi's files, before each run. */

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { DEMO } from "../setup/demo.ts";
import { type Choice, type Models, nameOf } from "../setup/models.ts";

/**
 * Returns a notice for the transcript if the session has moved to another model.
 * @param chooseDefault Gives the model with which a new session would start.
 */
export async function updateModel(
  session: AgentSession,
  models: Models,
  chooseDefault: () => Promise<Choice | undefined>,
): Promise<string | undefined> {
  const current = session.model;
  if (!current) return undefined;
  const { runtime } = models;
  const wasListed = runtime.getModel(current.provider, current.id) !== undefined;
  const hasChanged = await models.rereadIfChanged();
  const isDemo = current.provider === DEMO;
  if (!hasChanged && !isDemo) return undefined;

  const latest = runtime.getModel(current.provider, current.id);
  if (latest && !isDemo) {
    // The address, the price or the context size may be new. `setModel` would record a change of model.
    session.agent.state.model = latest;
    return undefined;
  }
  // An extension can give the session a model that no provider lists. Such a model has not been removed.
  if (!wasListed) return undefined;
  const [first] = await models.available();
  if (isDemo && first?.provider === DEMO) return undefined;

  const choice = await chooseDefault();
  if (!choice) return undefined;
  await session.setModel(choice.model);
  if (choice.thinkingLevel) session.setThinkingLevel(choice.thinkingLevel);
  const reason = isDemo ? "A real model has been set up" : `${nameOf(current)} is not available here`;
  return `${reason}, so the session now uses ${nameOf(choice.model)}.`;
}
