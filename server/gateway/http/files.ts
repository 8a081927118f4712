/** The routes for pi's session files, which are too large for frames. */

import type { FastifyInstance, FastifyReply } from "fastify";
import Type, { type Static } from "typebox";
import { Imported } from "../../../protocol/commands.ts";
import { fileTooLarge, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { callerFor, type Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import { attachment } from "./download-name.ts";
import { content, InSession, route } from "./schemas.ts";

const ImportQuery = Type.Object({ cwd: Type.Optional(Type.String()), repair: Type.Optional(Type.Boolean()) });
const ExportQuery = Type.Object({ format: Type.Optional(Type.Enum(["jsonl", "html"])) });

/** A stalled upload holds up every other import, so it is dropped after this long. */
const UPLOAD_SILENCE_MS = 30_000;
/** So does one that trickles. This is how long a member's may take. */
const MEMBERS_UPLOAD_MS = 5 * 60_000;

export async function fileRoutes(app: FastifyInstance, { services }: { services: Services }): Promise<void> {
  // The body is read as a stream, whatever type it is said to have.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));

  app.post<{ Querystring: Static<typeof ImportQuery> }>(
    "/api/sessions/import",
    route(TABLE.import, "importSession", "Import one of pi's session files, which is the body", {
      querystring: ImportQuery,
      response: { 200: Imported },
    }),
    async ({ raw, headers, query: { cwd, repair }, pierPrincipal }) => {
      if (Number(headers["content-length"]) > LIMITS.importBytes) throw fileTooLarge();
      async function* upload(): AsyncGenerator<Uint8Array> {
        raw.setTimeout(UPLOAD_SILENCE_MS);
        const deadline = services.clock.now() + MEMBERS_UPLOAD_MS;
        try {
          // The request stays open after a bad line, so that the refusal can still be delivered.
          for await (const chunk of raw.iterator({ destroyOnReturn: false })) {
            if (pierPrincipal.nonAdmin && services.clock.now() > deadline) {
              throw new PierError("too_large", `The upload took more than ${MEMBERS_UPLOAD_MS / 60_000} minutes.`);
            }
            yield chunk;
          }
        } catch (cause) {
          // A client that hangs up is no fault of the server's, so it is not logged as one.
          throw raw.readableAborted ? new PierError("bad_file", "The upload was cut short.", { cause }) : cause;
        } finally {
          // A client may send all of the file before it reads the refusal, so the rest is read and dropped.
          raw.resume();
        }
        raw.setTimeout(0);
      }
      const caller = callerFor(services, pierPrincipal);
      return call(caller, "import", { bytes: upload(), cwd, repair }).finally(() => raw.resume());
    },
  );

  app.get<{ Params: { id: string }; Querystring: Static<typeof ExportQuery> }>(
    "/api/sessions/:id/export",
    route(TABLE.export, "exportSession", "Export a session as pi's file, or as its page", {
      params: InSession,
      querystring: ExportQuery,
      response: { 200: content("The file.", { "application/jsonl": Type.String(), "text/html": Type.String() }) },
    }),
    async ({ params: { id }, query: { format = "jsonl" }, pierPrincipal: principal }, reply) => {
      const caller = callerFor(services, principal);
      const file = await whileAwaited(reply, (signal) => call(caller, "export", { session: id, format, signal }));
      return reply
        .type(format === "html" ? "text/html; charset=utf-8" : "application/jsonl; charset=utf-8")
        .header("content-disposition", attachment(file.title, id, format))
        .send(file.content);
    },
  );
}

/** The signal tells `work` that the caller has gone. */
async function whileAwaited<Value>(
  { raw }: FastifyReply,
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const gone = new AbortController();
  const abort = (): void => gone.abort(new PierError("closed", "The caller has gone."));
  if (raw.destroyed) abort();
  else raw.once("close", abort);
  return work(gone.signal).catch((error: unknown) => Promise.reject(gone.signal.reason ?? error));
}
