/** Brings a loaded session's model up to date with pi's files. */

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
  const hasChanged = await models.rereadIfChanged();
  const isDemo = current.provider === DEMO;
  if (isDemo) {
    const [first] = await models.available();
    if (first?.provider === DEMO) return undefined;
  } else if (!hasChanged) {
    return undefined;
  } else if (!models.wasRemoved(current)) {
    // The address, the price or the context size may be new. `setModel` would record a change of model.
    session.agent.state.model = models.runtime.getModel(current.provider, current.id) ?? current;
    return undefined;
  }

  const choice = await chooseDefault();
  if (!choice) return undefined;
  await session.setModel(choice.model);
  if (choice.thinkingLevel) session.setThinkingLevel(choice.thinkingLevel);
  const reason = isDemo ? "A real model has been set up" : `${nameOf(current)} is not available here`;
  return `${reason}, so the session now uses ${nameOf(choice.model)}.`;
}
