import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLOSE_CODES, ClientMessage, COMMANDS, ServerMessage } from "../../protocol/index.ts";
import { ROOT } from "../support/files.ts";

test("the wire changes only on purpose", () => {
  // Clients in the field must keep working. If the change only adds, describe it in docs/protocol.md and run vitest -u.
  const schemas = JSON.stringify([ClientMessage, ServerMessage, COMMANDS, CLOSE_CODES]);
  expect(createHash("sha256").update(schemas).digest("hex").slice(0, 16)).toMatchInlineSnapshot(`"fd527a4e6a7e2e5d"`);
});

test("docs/protocol.md names every command, message, field and close code", () => {
  const names = new Set([...Object.keys(COMMANDS), ...Object.entries(CLOSE_CODES).flat()]);
  JSON.stringify([ClientMessage, ServerMessage, COMMANDS], (_, schema) => {
    for (const name of [...Object.keys(schema?.properties ?? {}), ...(schema?.enum ?? [])]) names.add(name);
    if (schema?.const) names.add(schema.const);
    return schema;
  });
  const words = new Set(readFileSync(join(ROOT, "docs/protocol.md"), "utf8").split(/[^\w/]+/));
  expect([...names].filter((name) => !words.has(String(name)))).toEqual([]);
});
