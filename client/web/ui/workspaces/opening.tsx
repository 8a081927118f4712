/** Opens the list of workspaces above any other dialog, so that what was typed in that one is kept. */

import { type JSX, useEffect } from "react";
import { useRights } from "../../state/context.ts";
import { Signal, useSignal } from "../../util/signal.ts";
import { onDemand } from "../on-demand.tsx";
import type { Options } from "./Workspaces.tsx";

const Workspaces = onDemand(async () => (await import("./Workspaces.tsx")).Workspaces);

const opened = new Signal<Options | undefined>(undefined);
const close = (): void => opened.set(undefined);

export function WorkspacesButton(options: Options): JSX.Element | null {
  useEffect(() => close, []);
  if (!useRights().admin) return null;
  return (
    <button type="button" onClick={() => opened.set(options)}>
      Add or remove workspaces
    </button>
  );
}

export function WorkspacesDialog(): JSX.Element | null {
  const options = useSignal(opened);
  return options ? <Workspaces {...options} onClose={close} /> : null;
}
