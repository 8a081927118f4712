/** The routes for pi's session files, which are too large for frames. */

import { Readable } from "node:stream";
import type { FastifyInstance } from "fastify";
import Type, { type Static } from "typebox";
import { Imported } from "../../../protocol/commands.ts";
import { fileTooLarge } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Transfers } from "../../session/transfer.ts";
import { content, InSession, route } from "./schemas.ts";

const ImportQuery = Type.Object({ cwd: Type.Optional(Type.String()) });
const ExportQuery = Type.Object({ format: Type.Optional(Type.Enum(["jsonl", "html"])) });

/** An upload that stops holds up every other import, so it is not waited for long. */
const UPLOAD_SILENCE_MS = 30_000;

export async function fileRoutes(app: FastifyInstance, { transfers }: { transfers: Transfers }): Promise<void> {
  // The body is read as a stream, whatever type it is said to have.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));

  app.post<{ Querystring: Static<typeof ImportQuery> }>(
    "/api/sessions/import",
    route("owner", "importSession", "Import one of pi's session files, which is the body", {
      querystring: ImportQuery,
      response: { 200: Imported },
    }),
    async ({ raw, headers, query }) => {
      if (Number(headers["content-length"]) > LIMITS.importBytes) throw fileTooLarge();
      async function* upload(): AsyncGenerator<Uint8Array> {
        raw.setTimeout(UPLOAD_SILENCE_MS);
        // Left open after a bad line, so that the refusal can still be delivered.
        yield* raw.iterator({ destroyOnReturn: false });
        raw.setTimeout(0);
      }
      return transfers.import(upload(), query.cwd).finally(() => raw.resume());
    },
  );

  app.get<{ Params: { id: string }; Querystring: Static<typeof ExportQuery> }>(
    "/api/sessions/:id/export",
    route("viewer", "exportSession", "Export a session as pi's file, or as its page", {
      params: InSession,
      querystring: ExportQuery,
      response: { 200: content("The file.", { "application/jsonl": Type.String(), "text/html": Type.String() }) },
    }),
    async ({ params: { id }, query: { format = "jsonl" }, pass }, reply) => {
      const forGuest = pass.only !== undefined;
      const body =
        format === "html"
          ? await transfers.exportHtml(id, forGuest)
          : Readable.from(await transfers.export(id, forGuest));
      return reply
        .type(format === "html" ? "text/html; charset=utf-8" : "application/jsonl; charset=utf-8")
        .header("content-disposition", `attachment; filename="${id}.${format}"`)
        .send(body);
    },
  );
}
