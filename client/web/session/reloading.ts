/** Reloads a session's extensions and skills, and says how that went. */

import type { ExtensionError, Session } from "../../index.ts";
import { forgetModels } from "../state/models.ts";
import { toast } from "../state/toasts.ts";

export async function reload(session: Session): Promise<void> {
  await session.reload();
  forgetModels();
  const errors = session.snapshot.extensionErrors ?? [];
  if (errors.length === 0) toast("Reloaded.");
  else toast(`${notLoaded(errors)}: ${errors.map(({ path }) => path).join(", ")}`, "error");
}

export function notLoaded({ length }: readonly ExtensionError[]): string {
  return `${length === 1 ? "An extension" : `${length} extensions`} did not load`;
}
