/** Adding and removing workspaces while the server runs. */

import { access, constants } from "node:fs/promises";
import { contains, expandPath, isWholePath } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Keyed, Receipts } from "../store/receipts.ts";
import type { Store } from "../store/store.ts";
import { realDirectory, type Workspaces } from "./workspaces.ts";

interface Editing {
  workspaces: Workspaces;
  store: Store;
  sessions: { receipts: Receipts };
  command: Keyed;
}

/** Resolves with the directory's real path. That is what is stored, so a link that is changed later allows nothing new. */
export async function addWorkspace(typed: string, { workspaces, store, sessions, command }: Editing): Promise<string> {
  assertEditable(workspaces);
  const added = await sessions.receipts.once("", command, async (receiptFor) => {
    const path = await usableDirectory(toAbsolute(typed), workspaces.dataDir);
    if (!workspaces.fixed.includes(path)) await store.addWorkspace(path, receiptFor(path));
    return path;
  });
  await workspaces.reload();
  return added;
}

export async function removeWorkspace(typed: string, { workspaces, store, sessions, command }: Editing): Promise<void> {
  assertEditable(workspaces);
  await sessions.receipts.once("", command, async (receiptFor) => {
    await workspaces.reload();
    const path = await findWorkspace(typed, workspaces.roots);
    if (workspaces.fixed.includes(path)) {
      const reason = `${path} was given when the server was started, so it would be back at the next start.`;
      throw new PierError("invalid_request", `${reason} To remove it, start the server with another --workspace.`);
    }
    await store.removeWorkspace(path, receiptFor(""));
    return "";
  });
  await workspaces.reload();
}

function assertEditable({ editable }: Workspaces): void {
  if (!editable) throw new PierError("forbidden", "The program that runs this server sets its workspaces.");
}

/** A relative path is refused, since the person cannot see the directory from which it would start. */
function toAbsolute(typed: string): string {
  const path = typed.trim();
  if (isWholePath(path)) return expandPath(path);
  throw new PierError("bad_directory", "Give the directory's whole path on the server, such as /srv/app or ~/code.");
}

async function usableDirectory(wanted: string, dataDir: string | undefined): Promise<string> {
  const path = await realDirectory(wanted);
  if (!path) throw new PierError("bad_directory", `There is no directory ${wanted} on the server.`);
  if (dataDir !== undefined && contains(dataDir, path)) {
    throw new PierError("bad_directory", `${path} holds Pier's own data, so it cannot be a workspace.`);
  }
  await access(path, constants.R_OK | constants.X_OK).catch(() => {
    throw new PierError("bad_directory", `The server's user may not read ${path}.`);
  });
  return path;
}

/** The path is first taken as it is, since a listed workspace may end in a space, or be missing. */
async function findWorkspace(typed: string, roots: string[]): Promise<string> {
  if (roots.includes(typed)) return typed;
  const wanted = toAbsolute(typed);
  const path = roots.includes(wanted) ? wanted : await realDirectory(wanted);
  if (path !== undefined && roots.includes(path)) return path;
  throw new PierError("not_found", `${wanted} is not one of the workspaces.`);
}
