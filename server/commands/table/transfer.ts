/** Importing pi's session files, and exporting sessions as files. */

import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { expandPath } from "../../../local/paths.ts";
import { COMMANDS, type Imported } from "../../../protocol/commands.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { projectOf } from "../../common/sandbox.ts";
import { exportJsonl, findSession, type ImportOptions } from "../../session/index.ts";
import type { Store } from "../../store/store.ts";
import { listPiSessions, readPiSession } from "../../workspace/pi-sessions.ts";
import { type Context, command, internal, type Target, thenFollow } from "../define.ts";
import { inGuestTurn } from "../guest-turns.ts";

export interface Upload {
  bytes: AsyncIterable<Uint8Array>;
  cwd: string | undefined;
  repair: boolean | undefined;
}

export interface Download extends Target {
  format: "jsonl" | "html";
  /** Aborted when nobody waits for the file any more. */
  signal: AbortSignal;
}

/** A file on the server. A relative path starts from the session's directory. */
type OnServer = Target & { path: string };

export const TRANSFER = {
  piSessions: command(COMMANDS.piSessions, {
    role: "admin",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: ({ cursor }, { store }) => listPiSessions(store, cursor),
  }),
  importPiSession: command(COMMANDS.importPiSession, {
    role: "admin",
    directAccess: true,
    routing: "direct",
    run: thenFollow(({ file, repair }, context) => importAs(context, readPiSession(file), { repair })),
  }),
  import: internal({
    role: "owner",
    routing: "local",
    run: thenFollow(async ({ bytes, cwd, repair }: Upload, context) => {
      return importAs(context, bytes, {
        cwd: cwd === undefined ? cwd : await context.directories.resolve(cwd),
        repair,
      });
    }),
  }),
  importFile: internal({
    role: "trusted",
    directAccess: true,
    routing: "direct",
    async run({ session, path }: OnServer, context) {
      const file = await onServer(context.store, session, path);
      const found = await stat(file).catch(() => undefined);
      if (!found?.isFile()) throw new PierError("not_found", `There is no session file ${file} on the server.`);
      return importAs(context, createReadStream(file), {});
    },
  }),
  export: internal({
    role: "viewer",
    routing: "local",
    async run({ session, format, signal }: Download, { store, sessions, principal }) {
      const forGuest = principal.only !== undefined;
      const { name, preview } = (await findSession(store, session)).state;
      const content =
        format === "html"
          ? await inGuestTurn(principal, "html", () => sessions.exportHtml(session, { forGuest, signal }))
          : Readable.from(await exportJsonl(store, session, forGuest), { objectMode: false });
      return { title: name ?? preview, content };
    },
  }),
  saveHtml: internal({
    role: "trusted",
    directAccess: true,
    routing: "direct",
    async run({ session, path }: OnServer, { store, sessions }) {
      const file = await onServer(store, session, path);
      const page = await sessions.exportHtml(session, { forGuest: false });
      await pipeline(page, createWriteStream(file)).catch((cause: unknown) => {
        throw new PierError("bad_file", `Could not write ${file} (${messageOf(cause)}).`, { cause });
      });
      return file;
    },
  }),
};

function importAs(
  { importer, principal, actor }: Context,
  bytes: AsyncIterable<Uint8Array>,
  options: Omit<ImportOptions, "by">,
): Promise<Imported> {
  const by = { user: actor.user, scope: principal.nonAdmin?.scope };
  return inGuestTurn(principal, "import", () => importer.import(bytes, { ...options, by }));
}

/** In a sandboxed session, a relative path is in the project, since the sandbox may have left links in its own clone. */
async function onServer(store: Store, session: string, path: string): Promise<string> {
  const { cwd, state } = await findSession(store, session);
  return expandPath(path, projectOf(cwd, state.sandbox));
}
