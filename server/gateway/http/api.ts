/** The routes under `/api`, as adapters onto the command table. */

import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import Type, { type Static } from "typebox";
import { COMMANDS } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import { Item } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { Id, STRICT } from "../../../protocol/scalars.ts";
import { PromptMode, Snapshot } from "../../../protocol/snapshot.ts";
import { type Caller, callerFor, type Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import { chunksOf } from "../../commands/values.ts";
import { assertUsableSchema } from "../../common/output-schema/check.ts";
import type { SessionEvent } from "../../common/session-events.ts";
import { checkPrompt } from "../../session/index.ts";
import { EventSubscription } from "../event-subscription.ts";
import { JsonImages, toImages } from "../images.ts";
import type { OpenConnections } from "../open-connections.ts";
import { PiRecordWriter } from "../pi-records.ts";
import { dialogRoutes } from "./dialogs.ts";
import { resultRoute } from "./result.ts";
import { content, InSession, Keyed, keyOf, readBodiesAsJson, route } from "./schemas.ts";
import { type Format, NDJSON, Stream, TEXT } from "./stream.ts";
import { streamTask } from "./task.ts";

export const SESSION_HEADER = "pier-session";
export const REPLAY_HEADER = "idempotent-replayed";

const { key: _key, ...NEW_SESSION } = COMMANDS.create.params.properties;
const PROMPT = { prompt: Type.String(), images: Type.Optional(JsonImages) };

const NewSession = Type.Object(NEW_SESSION, STRICT);
const TASK = {
  stream: Type.Optional(Type.Boolean({ description: "With false, the route answers once the prompt is stored." })),
  outputSchema: Type.Optional(Type.Object({}, { description: "A JSON Schema that the answer must fit." })),
};
const NewTask = Type.Object({ ...PROMPT, ...NEW_SESSION, ...TASK }, STRICT);
const StartedTask = Type.Object({ session: Id, prompt: Id }, { description: "The task has been stored." });
const NewPrompt = Type.Object({ ...PROMPT, mode: Type.Optional(PromptMode) }, STRICT);
const Abort = Type.Object({ run: Type.Optional(Id) }, STRICT);
const History = Type.Object({ from: Type.Optional(Id), newer: Type.Optional(Type.Boolean()) }, STRICT);
const Items = Type.Array(Item);

const RECORDS = { [NDJSON]: Type.String({ description: "pi's session header, and then its events, one to a line." }) };
const ANSWERS = { [TEXT]: Type.String(), ...RECORDS };

interface Session {
  Params: { id: string };
}

export async function apiRoutes(
  app: FastifyInstance,
  { services, connections }: { services: Services; connections: OpenConnections },
): Promise<void> {
  const callerOf = (request: FastifyRequest): Caller => callerFor(services, request.pierPrincipal);
  const stream = (reply: FastifyReply, format: Format, session: string, repeated = false): Stream => {
    reply.headers({ [SESSION_HEADER]: session, ...(repeated && { [REPLAY_HEADER]: "true" }) });
    return new Stream(reply, format, services.clock, connections);
  };
  readBodiesAsJson(app);
  resultRoute(app, services, connections);
  dialogRoutes(app, services);

  app.get<{ Querystring: Static<typeof COMMANDS.list.params> }>(
    "/api/sessions",
    route(TABLE.list, "listSessions", "List the sessions", {
      querystring: COMMANDS.list.params,
      response: { 200: COMMANDS.list.result },
    }),
    (request) => call(callerOf(request), "list", request.query),
  );
  app.post<{ Body: Static<typeof NewSession> }>(
    "/api/sessions",
    route(TABLE.create, "createSession", "Make a session", {
      headers: Keyed,
      body: NewSession,
      response: { 201: COMMANDS.create.result },
    }),
    async (request, reply) => {
      const made = await call(callerOf(request), "create", { ...request.body, key: keyOf(request) });
      return reply.code(201).header(SESSION_HEADER, made.session).send(made);
    },
  );
  app.get<Session>(
    "/api/sessions/:id",
    route(TABLE.read, "readSession", "Read a session's state and its newest items", {
      params: InSession,
      response: { 200: Type.Object({ snapshot: Snapshot, items: Items }) },
    }),
    (request) => call(callerOf(request), "read", { session: request.params.id }),
  );
  app.delete<Session>(
    "/api/sessions/:id",
    route(TABLE.delete, "deleteSession", "Delete a session", {
      params: InSession,
      headers: Keyed,
      response: { 204: Type.Null() },
    }),
    async (request, reply) => {
      await call(callerOf(request), "delete", { session: request.params.id, key: keyOf(request) });
      return reply.code(204).send();
    },
  );

  app.get<Session & { Querystring: Static<typeof History> }>(
    "/api/sessions/:id/history",
    route(TABLE.history, "readHistory", "Read the page of items that ends with one, by default the head", {
      params: InSession,
      querystring: History,
      response: { 200: Type.Object({ items: Items }) },
    }),
    async (request) => {
      const [session, { from, newer }] = [request.params.id, request.query];
      if (from !== undefined) return call(callerOf(request), "history", { session, from, newer });
      return { items: (await call(callerOf(request), "read", { session })).items };
    },
  );
  app.get<{ Params: { id: string; value: string } }>(
    "/api/sessions/:id/values/:value",
    route(TABLE.fetch, "readValue", "Read a long text or an image that an item refers to", {
      params: Type.Object({ id: Id, value: Id }),
      response: { 200: content("Its bytes.", { "application/octet-stream": Type.String() }) },
    }),
    (request, reply) => {
      const chunks = chunksOf(callerOf(request), request.params.id, request.params.value);
      return reply.type("application/octet-stream").send(Readable.from(chunks, { objectMode: false }));
    },
  );
  app.get<Session>(
    "/api/sessions/:id/events",
    {
      ...route(TABLE.listen, "followSession", "Follow a session's events from now on", {
        params: InSession,
        response: { 200: content("The events.", RECORDS) },
      }),
      exposeHeadRoute: false,
    },
    (request, reply) => {
      connections.checkCapacity();
      return streamEvents(callerOf(request), request.params.id, () => stream(reply, NDJSON, request.params.id));
    },
  );

  app.post<Session & { Body: Static<typeof NewPrompt> }>(
    "/api/sessions/:id/prompt",
    route(TABLE.prompt, "prompt", "Send a prompt, and stream the answer if Accept asks for it", {
      params: InSession,
      headers: Keyed,
      body: NewPrompt,
      response: {
        200: content("The prompt's id, or its answer.", { "application/json": COMMANDS.prompt.result, ...ANSWERS }),
      },
    }),
    async (request, reply) => {
      const { prompt: text, images, mode = "prompt" } = request.body;
      const prompt = { session: request.params.id, key: keyOf(request), text, images: toImages(images) };
      const format = formatOf(request);
      const send = (): Promise<{ id: string }> => call(callerOf(request), mode, prompt);
      if (!format) return send();
      connections.checkCapacity();
      const respond = (repeated: boolean): Stream => stream(reply, format, prompt.session, repeated);
      return streamTask(callerOf(request), prompt.session, send, respond);
    },
  );
  app.post<Session & { Body: Static<typeof Abort> }>(
    "/api/sessions/:id/abort",
    route(TABLE.abort, "abort", "Stop a run, by default the one in progress", {
      params: InSession,
      body: Abort,
      response: { 200: COMMANDS.abort.result },
    }),
    async (request) => {
      const session = request.params.id;
      const { snapshot } = await call(callerOf(request), "read", { session });
      const run = request.body.run ?? snapshot.run;
      return run ? call(callerOf(request), "abort", { session, run }) : { revision: snapshot.revision };
    },
  );
  app.post<{ Body: Static<typeof NewTask> }>(
    "/api/tasks",
    route(TABLE.create, "runTask", "Make a session, send it a prompt, and stream the answer unless told not to", {
      headers: Keyed,
      body: NewTask,
      response: {
        200: content(`The answer. The ${SESSION_HEADER} header names the session.`, ANSWERS),
        202: StartedTask,
      },
    }),
    async (request, reply) => {
      const { prompt: text, images: encoded, stream: streams = true, outputSchema, ...options } = request.body;
      const [caller, key, images] = [callerOf(request), keyOf(request), toImages(encoded)];
      if (streams) connections.checkCapacity();
      // A prompt that would be refused must not leave an empty session behind.
      checkPrompt(text, images?.length ?? 0);
      if (outputSchema) await assertUsableSchema(outputSchema);
      const label = (options.name ?? text).slice(0, LIMITS.nameLength).toWellFormed();
      const branching = options.worktree || options.sandbox;
      if (branching) options.worktree = { label, ...(typeof branching === "object" && branching) };
      const { session } = await call(caller, "create", { ...options, key });
      reply.header(SESSION_HEADER, session);

      const prompt = { session, key, text, images };
      const send = (): Promise<{ id: string }> =>
        outputSchema ? call(caller, "askForOutput", { ...prompt, outputSchema }) : call(caller, "followUp", prompt);
      if (!streams) {
        const { id } = await send();
        return reply.code(202).send({ session, prompt: id });
      }
      const respond = (repeated: boolean): Stream => stream(reply, formatOf(request) ?? TEXT, session, repeated);
      return streamTask(caller, session, send, respond);
    },
  );
}

async function streamEvents(caller: Caller, session: string, respond: () => Stream): Promise<void> {
  const header = await call(caller, "header", { session });
  const recordWriter = new PiRecordWriter();
  const early: SessionEvent[] = [];
  let relay = (event: SessionEvent): void => void early.push(event);
  const subscription = await EventSubscription.open(caller, session, (event) => relay(event));

  const stream = respond();
  void stream.ended.then(() => subscription.close());
  relay = (event) => {
    if (event.type === "over") stream.fail(new PierError(event.code, event.message));
    else stream.writeRecord(recordWriter.write(event));
  };
  stream.writeRecord(header.json);
  early.forEach(relay);
}

/** Undefined unless Accept lists a stream before JSON. Some HTTP libraries list text after JSON by default. */
function formatOf({ headers: { accept = "" } }: FastifyRequest): Format | undefined {
  const types = accept.split(",").map((type) => type.split(";")[0]?.trim().toLowerCase());
  const [first] = types.filter((type) => type === NDJSON || type === TEXT || type === "application/json");
  return first === "application/json" ? undefined : first;
}
