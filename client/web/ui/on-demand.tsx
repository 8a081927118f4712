/** Parts of the page whose code is fetched when they are first shown. */

import type { ComponentType, JSX, ReactNode } from "react";
import { useStatus } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { openOverlay } from "../state/overlay.ts";
import { route } from "../state/route.ts";
import { toast } from "../state/toasts.ts";

/** This also happens to a tab that was opened before the server was upgraded. */
const NOT_LOADED = "That part of the page could not be loaded. Check the connection, or reload the page.";

/** A component that draws nothing until its code has come. If fetching fails, it tries again after an outage. */
export function onDemand<Props extends object>(load: () => Promise<ComponentType<Props>>): ComponentType<Props> {
  let Loaded: ComponentType<Props> | undefined;
  const fetchCode = async (): Promise<void> => {
    try {
      Loaded ??= await load();
    } catch {
      toast(NOT_LOADED, "error");
    }
  };
  // biome-ignore lint/correctness/noComponentHookFactories: like `lazy`, this is called once, at the top of a module.
  return function OnDemand(props: Props): JSX.Element | null {
    useLoad(fetchCode, [useStatus()]);
    return Loaded ? <Loaded {...props} /> : null;
  };
}

/** Opens a dialog from a module, unless the person has gone to another session by the time that it has loaded. */
export async function openFrom<Module>(loading: Promise<Module>, draw: (module: Module) => ReactNode): Promise<void> {
  const { session } = route.get();
  const module = await loading.catch(() => {
    throw new Error(NOT_LOADED);
  });
  if (route.get().session === session) openOverlay(draw(module));
}
