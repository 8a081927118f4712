/** A month's usage as a file for a spreadsheet. */

import type { FastifyInstance } from "fastify";
import Type, { type Static } from "typebox";
import { COMMANDS } from "../../../protocol/commands.ts";
import { callerFor, type Services } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import { content, route } from "./schemas.ts";

const COLUMNS = {
  day: "day",
  name: "person",
  model: "model",
  input: "input_tokens",
  output: "output_tokens",
  cacheRead: "cache_read_tokens",
  cacheWrite: "cache_write_tokens",
  cost: "cost_usd",
};

export function usageRoute(app: FastifyInstance, services: Services): void {
  app.get<{ Querystring: Static<typeof COMMANDS.usage.params> }>(
    "/api/usage.csv",
    route(TABLE.usage, "exportUsage", "Export a month's usage by day, person and model", {
      querystring: COMMANDS.usage.params,
      response: { 200: content("The file.", { "text/csv": Type.String() }) },
    }),
    async ({ pierPrincipal, query }, reply) => {
      const { month, rows } = await call(callerFor(services, pierPrincipal), "usage", query);
      const { stringify } = await import("csv-stringify/sync");
      const csv = stringify(
        rows.map((row) => ({ ...row, cost: row.cost.toFixed(6) })),
        // Without the byte order mark, Excel reads the file in the machine's own code page.
        { columns: COLUMNS, header: true, bom: true, escape_formulas: true, record_delimiter: "windows" },
      );
      return reply
        .type("text/csv; charset=utf-8")
        .header("content-disposition", `attachment; filename="pier-usage-${month}.csv"`)
        .send(csv);
    },
  );
}
