/** A server with accounts. */

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe } from "vitest";
import { putInPi } from "./files.ts";
import { connectTo, scriptModel, startServer } from "./pier.ts";
import { HAS_SERVICES, startPostgres } from "./services/databases.ts";

/** Defines the same tests for each database. `database` resolves with the server's options for an empty one. */
export function onBothDatabases(define) {
  describe("on SQLite", () => define(async () => ({})));
  describe.skipIf(!HAS_SERVICES)("on PostgreSQL", () => {
    let postgres = null;
    beforeAll(async () => {
      postgres = await startPostgres();
    });
    afterAll(() => postgres?.remove());
    define(async () => ({ database: await postgres.newDatabase() }));
  });
}

/** Adds a person, and connects with a token of theirs. They are trusted unless told otherwise, which spares a sandbox. */
export async function addMember(admin, host, name, rights = {}) {
  const user = await admin.team.add({ name, trusted: true, workspaces: [host.workspace], ...rights });
  const { token } = await admin.team.createToken({ user: user.id });
  return Object.assign(await connectTo(host.url, token), { id: user.id, token, url: host.url });
}

/** A model, a server and a client with the owner token. */
export async function startTeam(options) {
  const model = await scriptModel();
  // A call costs a dollar for each token of its input, so ten unless the script says otherwise.
  const cost = { input: 1_000_000, output: 0, cacheRead: 0, cacheWrite: 0 };
  const models = ["small", "large"].map((id) => ({ id, cost }));
  const paid = {
    baseUrl: model.url,
    api: "openai-completions",
    apiKey: "fake",
    headers: { "x-key": "fake-header" },
    models,
  };
  putInPi("models.json", JSON.stringify({ providers: { paid } }));
  const host = await startServer(options);
  const admin = await host.connect();
  return {
    model,
    host,
    admin,
    add: (name, rights) => addMember(admin, host, name, rights),
    /** Makes a directory in the server's workspace. */
    directory(name) {
      mkdirSync(join(host.workspace, name), { recursive: true });
      return join(host.workspace, name);
    },
  };
}

export async function listed(client, options) {
  return (await client.list(options)).sessions.map(({ id }) => id);
}

/** Resolves with the code of the refusal, or with undefined if there was none. */
export function refusal(promise) {
  return promise.then(
    () => undefined,
    ({ code }) => code,
  );
}
