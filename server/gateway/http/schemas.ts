/** Checks requests against their TypeBox schemas, with the command table's error messages, and describes the routes. */

import { createRequire } from "node:module";
import swagger from "@fastify/swagger";
import type { FastifyInstance, FastifyRequest, FastifySchema } from "fastify";
import Type, { type TSchema } from "typebox";
import { Value } from "typebox/value";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { Id } from "../../../protocol/scalars.ts";
import type { Action, Level } from "../../access/can.ts";
import { checked } from "../../common/validate.ts";
import { parseJson } from "../socket/decode.ts";
import { ErrorBody } from "./errors.ts";

const { version } = createRequire(import.meta.url)("pi-pier/package.json") as { version: string };

export const InSession = Type.Object({ id: Id });

export const Keyed = Type.Object({
  "idempotency-key": Type.Optional(
    Type.String({ ...Id, description: "Sent again with the same key, a request takes effect once." }),
  ),
});

/** The standard for this header puts its value in quotation marks, and most clients do not. */
export function keyOf({ headers }: FastifyRequest): string | undefined {
  return (headers["idempotency-key"] as string | undefined)?.replace(/^"(.+)"$/, "$1");
}

export async function installSchemas(app: FastifyInstance, base: () => string | null): Promise<void> {
  app.setValidatorCompiler<TSchema>(({ schema, httpPart = "body" }) => (data: unknown) => {
    try {
      const value = httpPart === "querystring" ? Value.Convert(schema, { ...(data as object) }) : (data ?? {});
      return { value: checked(schema, value, httpPart === "querystring" ? "query" : httpPart) };
    } catch (error) {
      return { error: error as PierError };
    }
  });
  // Response schemas are only documentation, and are not used to serialise.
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

/** Parses every body as JSON whatever its content type, since `curl -d` labels its body as a form. */
export function readBodiesAsJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    "*",
    { parseAs: "buffer", bodyLimit: LIMITS.frameBytes },
    async (_: unknown, body: Buffer) => {
      try {
        return parseJson(new TextDecoder().decode(body).trim() || "{}");
      } catch (error) {
        throw new PierError("invalid_request", `The body is not JSON: ${messageOf(error)}`);
      }
    },
  );
}

/**
 * The options of a route. The route requires the role of `action`, which is usually the command that the route runs.
 */
export function route(
  { role }: Action,
  operationId: string,
  summary: string,
  schema: FastifySchema,
): { config: { role: Level }; schema: FastifySchema } {
  return { config: { role }, schema: { operationId, summary, description: `Least role: ${role}.`, ...schema } };
}

/** A response that is not JSON, or that has several forms. */
export function content(description: string, types: Record<string, TSchema>): object {
  return {
    description,
    content: Object.fromEntries(Object.entries(types).map(([type, schema]) => [type, { schema }])),
  };
}

/** Routes without a summary serve the web app's files, and are left out of the OpenAPI document. */
function withErrors(schema: FastifySchema | undefined): FastifySchema {
  return schema?.summary
    ? { ...schema, response: { ...(schema.response as object), default: ErrorBody } }
    : { hide: true };
}
