/** The files of a release's stored data: how they are written, and how a server is started on them. */

import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { put, temporaryDirectory } from "../files.ts";
import { queryPostgres } from "../services/databases.ts";
import { findProgram } from "../services/programs.ts";

export const FAKE_TOKEN = "fake-owner-token-for-tests-0000000000000000";

/** The sessions' directory. Every machine has it, and the scripted tools write nothing there. */
export const NEUTRAL_DIRECTORY = "/usr/share";

/** `empty` and `restore` resolve with a place for data: a `dataDir`, and the `flags` that `pier serve` needs. */
export const SQLITE = {
  name: "sqlite",
  async empty() {
    const dataDir = temporaryDirectory();
    put(dataDir, "token", `${FAKE_TOKEN}\n`);
    return { dataDir, flags: [] };
  },
  save({ records }, { dataDir }) {
    const anonymous = ["--owner=0", "--group=0", "--numeric-owner"];
    execFileSync("tar", ["-czf", join(records, "sqlite.tar.gz"), ...anonymous, "."], { cwd: dataDir });
  },
  async restore({ records }) {
    const dataDir = temporaryDirectory();
    execFileSync("tar", ["-xzf", join(records, "sqlite.tar.gz")], { cwd: dataDir });
    return { dataDir, flags: [] };
  },
};

export const POSTGRES = {
  name: "postgres",
  async empty(postgres) {
    const database = await postgres.newDatabase();
    return { dataDir: temporaryDirectory(), database, flags: ["--database", database] };
  },
  /** The server chose `token` itself, at random. */
  save({ records }, { database }, token) {
    const pgDump = join(dirname(realpathSync(findProgram("initdb"))), "pg_dump");
    const dump = execFileSync(pgDump, ["--inserts", "--no-owner", database], { encoding: "utf8", maxBuffer: 2 ** 26 });
    // These two lines are commands for psql, and not SQL.
    const sql = dump.replace(/^\\(un)?restrict \w+\n/gm, "").replaceAll(token, FAKE_TOKEN);
    writeFileSync(join(records, "postgres.sql.gz"), gzipSync(sql));
  },
  async restore({ records }, postgres) {
    const place = await POSTGRES.empty(postgres);
    await queryPostgres(place.database, gunzipSync(readFileSync(join(records, "postgres.sql.gz"))).toString());
    return place;
  },
};
