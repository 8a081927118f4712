/** Checks requests against their TypeBox schemas, in the words of the command table, and describes the routes. */

import { createRequire } from "node:module";
import swagger from "@fastify/swagger";
import type { FastifyInstance, FastifySchema } from "fastify";
import Type, { type TSchema } from "typebox";
import { Value } from "typebox/value";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Role } from "../../../protocol/people.ts";
import { Id } from "../../../protocol/scalars.ts";
import { checked } from "../explain.ts";
import { ErrorBody } from "./errors.ts";

const { version } = createRequire(import.meta.url)("pi-pier/package.json") as { version: string };

export const InSession = Type.Object({ id: Id });

export const Keyed = Type.Object({
  "idempotency-key": Type.Optional(
    Type.String({ ...Id, description: "Sent again with the same key, a request takes effect once." }),
  ),
});

export async function installSchemas(app: FastifyInstance, base: () => string | null): Promise<void> {
  app.setValidatorCompiler<TSchema>(({ schema, httpPart = "body" }) => (data: unknown) => {
    try {
      const value = httpPart === "querystring" ? Value.Convert(schema, { ...(data as object) }) : (data ?? {});
      return { value: checked(schema, value, httpPart === "querystring" ? "query" : httpPart) };
    } catch (error) {
      return { error: error as PierError };
    }
  });
  // Schemas of responses only describe them.
  app.setSerializerCompiler(() => JSON.stringify);

  await app.register(swagger, {
    decorator: "describePier",
    convertConstToEnum: false,
    openapi: {
      openapi: "3.1.0",
      info: { title: "Pier", version, description: "A session server for the pi coding agent." },
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: [{ token: [] }],
    },
    transform: ({ schema, url }) => ({ url: url.slice(app.prefix.length), schema: withErrors(schema) }),
    transformObject: (document) => ({
      ...("openapiObject" in document && document.openapiObject),
      servers: [{ url: base() ?? (app.prefix || "/") }],
    }),
  });
}

/** Whatever type the body is said to have, since `curl -d` says that it is a form. */
export function readBodiesAsJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    "*",
    { parseAs: "buffer", bodyLimit: LIMITS.frameBytes },
    async (_: unknown, body: Buffer) => {
      try {
        return JSON.parse(new TextDecoder().decode(body).trim() || "{}");
      } catch (error) {
        throw new PierError("invalid_request", `The body is not JSON: ${messageOf(error)}`);
      }
    },
  );
}

/** The options of a route that needs `role`. */
export function route(
  role: Role,
  operationId: string,
  summary: string,
  schema: FastifySchema,
): { config: { role: Role }; schema: FastifySchema } {
  return { config: { role }, schema: { operationId, summary, description: `Least role: ${role}.`, ...schema } };
}

/** A response that is not JSON, or that has several forms. */
export function content(description: string, types: Record<string, TSchema>): object {
  return {
    description,
    content: Object.fromEntries(Object.entries(types).map(([type, schema]) => [type, { schema }])),
  };
}

/** Routes without a summary are the app's files. */
function withErrors(schema: FastifySchema | undefined): FastifySchema {
  return schema?.summary
    ? { ...schema, response: { ...(schema.response as object), default: ErrorBody } }
    : { hide: true };
}
