/** Keeps the Models screen in step with the server. */

import { useEffect, useState } from "react";
import type { ModelSetupActivity, ModelSetupView, ProviderSignIn } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { useLoad, usePoll } from "../state/loading.ts";
import { forgetModels } from "../state/models.ts";

/** The server does not announce what pi itself, or an editor, changes in the files. */
const REREAD_MS = 60_000;

export interface Following {
  setup: ModelSetupView | undefined;
  signIn: ProviderSignIn | null;
  error: string | undefined;
}

export function useModelSetup(): Following {
  const { modelSetup } = usePier();
  const [activity, setActivity] = useState<ModelSetupActivity>();
  const [watchError, setWatchError] = useState<string>();
  useEffect(() => modelSetup.watch(setActivity, ({ message }) => setWatchError(message)), [modelSetup]);

  const filesVersion = activity?.filesVersion;
  const polls = usePoll(REREAD_MS);
  const read = (): Promise<ModelSetupView> | undefined => {
    if (filesVersion === undefined) return undefined;
    forgetModels();
    return modelSetup.read();
  };
  const { value, error } = useLoad(read, [modelSetup, filesVersion, polls]);
  return { setup: value, signIn: activity?.signIn ?? null, error: error ?? watchError };
}
