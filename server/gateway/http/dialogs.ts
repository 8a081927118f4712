/** The routes that read and answer a session's open dialogs. */

import type { FastifyInstance } from "fastify";
import Type from "typebox";
import { COMMANDS } from "../../../protocol/commands.ts";
import { Answer, Dialog } from "../../../protocol/dialogs.ts";
import { Id } from "../../../protocol/scalars.ts";
import { callerFor, type Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import { InSession, Keyed, keyOf, route } from "./schemas.ts";

export function dialogRoutes(app: FastifyInstance, services: Services): void {
  app.get<{ Params: { id: string } }>(
    "/api/sessions/:id/dialogs",
    route(TABLE.read, "listDialogs", "List the dialogs that wait for an answer", {
      params: InSession,
      response: { 200: Type.Object({ dialogs: Type.Array(Dialog) }) },
    }),
    async ({ pierPrincipal, params }) => {
      const { snapshot } = await call(callerFor(services, pierPrincipal), "read", { session: params.id });
      return { dialogs: snapshot.dialogs };
    },
  );
  app.post<{ Params: { id: string; dialog: string }; Body: Answer }>(
    "/api/sessions/:id/dialogs/:dialog",
    route(TABLE.answer, "answerDialog", "Answer a dialog", {
      params: Type.Object({ id: Id, dialog: Id }),
      headers: Keyed,
      body: Answer,
      response: { 200: COMMANDS.answer.result },
    }),
    (request) => {
      const { id: session, dialog } = request.params;
      const caller = callerFor(services, request.pierPrincipal);
      return call(caller, "answer", { session, dialog, key: keyOf(request), answer: request.body });
    },
  );
}
