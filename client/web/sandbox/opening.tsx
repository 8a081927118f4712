import type { ReactNode } from "react";
import type { Session } from "../../index.ts";
import { openFrom } from "../ui/on-demand.tsx";

/** @param next What to show once the session has moved. */
export function askToSandbox(session: Session, next?: ReactNode): Promise<void> {
  return openFrom(import("./MoveDialog.tsx"), ({ MoveDialog }) => <MoveDialog session={session} next={next} />);
}

export function openNetwork(session: Session): Promise<void> {
  return openFrom(import("./NetworkDialog.tsx"), ({ NetworkDialog }) => <NetworkDialog session={session} />);
}
