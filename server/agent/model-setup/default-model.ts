/** The default model in pi's settings.json. */

import { PierError } from "../../../protocol/errors.ts";
import { DEMO } from "../setup/demo.ts";
import type { Loaded } from "../setup/loader.ts";
import { nameOf } from "../setup/models.ts";
import { COMPATIBLE } from "../setup/openai-compatible.ts";
import { SETTINGS_FILE } from "./pi-file.ts";

export function savedDefault(): string | null {
  const settings = SETTINGS_FILE.read();
  const provider = settings.get("defaultProvider");
  const id = settings.get("defaultModel");
  return typeof provider === "string" && typeof id === "string" ? nameOf({ provider, id }) : null;
}

/** @param name Null leaves the choice to pi. */
export async function setDefaultModel({ models, services }: Loaded, name: string | null): Promise<void> {
  const model = name === null ? undefined : (await models.find(name)).model;
  if (model && [DEMO, COMPATIBLE].includes(model.provider)) {
    throw new PierError("invalid_request", `${nameOf(model)} exists only in Pier, so it cannot be pi's default.`);
  }
  const scope = (await models.scope(services.settingsManager)).map((choice) => nameOf(choice.model));

  await SETTINGS_FILE.change((json) => {
    json.set(["defaultProvider"], model?.provider);
    json.set(["defaultModel"], model?.id);
    // A default outside `enabledModels` would be passed over, so it is added there, as pi's own picker does.
    const enabled = json.get("enabledModels");
    if (model && Array.isArray(enabled) && scope.length > 0 && !scope.includes(nameOf(model))) {
      json.set(["enabledModels", enabled.length], nameOf(model));
    }
  });
}
