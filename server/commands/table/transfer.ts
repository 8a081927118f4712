/** Importing pi's session files, and exporting sessions as files. */

import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { expandPath } from "../../../local/paths.ts";
import { COMMANDS } from "../../../protocol/commands.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { projectOf } from "../../common/sandbox.ts";
import { exportJsonl, findSession } from "../../session/index.ts";
import type { Store } from "../../store/store.ts";
import { listPiSessions, readPiSession } from "../../workspace/pi-sessions.ts";
import { command, internal, type Target, thenFollow } from "../define.ts";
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
    role: "owner",
    routing: "direct",
    bulky: true,
    run: ({ cursor }, { store }) => listPiSessions(store, cursor),
  }),
  importPiSession: command(COMMANDS.importPiSession, {
    role: "owner",
    routing: "direct",
    run: thenFollow(({ file, repair }, { importer }) => importer.import(readPiSession(file), undefined, repair)),
  }),
  import: internal({
    role: "owner",
    routing: "local",
    run: thenFollow(({ bytes, cwd, repair }: Upload, { importer }) => importer.import(bytes, cwd, repair)),
  }),
  importFile: internal({
    role: "owner",
    routing: "direct",
    async run({ session, path }: OnServer, { store, importer }) {
      const file = await onServer(store, session, path);
      const found = await stat(file).catch(() => undefined);
      if (!found?.isFile()) throw new PierError("not_found", `There is no session file ${file} on the server.`);
      return importer.import(createReadStream(file), undefined);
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
    role: "owner",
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

/** In a sandboxed session, a relative path is in the project, since the sandbox may have left links in its own clone. */
async function onServer(store: Store, session: string, path: string): Promise<string> {
  const { cwd, state } = await findSession(store, session);
  return expandPath(path, projectOf(cwd, state.sandbox));
}
