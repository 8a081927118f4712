/** A real PostgreSQL and a real NATS, on loopback, in temporary folders. Each has `start`, `stop` and `remove`. */

import { execFileSync, spawn } from "node:child_process";
import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { reservePort } from "./ports.ts";
import { findProgram } from "./programs.ts";

export const HAS_SERVICES = Boolean(findProgram("initdb") && findProgram("nats"));

/** PostgreSQL refuses to run as root. */
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

const TEMPLATES = fileURLToPath(new URL("../../../node_modules/.cache/pier-postgres", import.meta.url));

function service(folder, program, args, ready, stopSignal) {
  let running = null;
  const control = {
    async start() {
      const child = spawn(program, args, {
        ...USER,
        cwd: folder,
        env: { LC_ALL: "C" },
        stdio: ["ignore", "ignore", "pipe"],
      });
      running = { child, exited: once(child, "exit") };
      let log = "";
      await new Promise((resolve, reject) => {
        child.stderr.on("data", (text) => {
          log = (log + text).slice(-4000);
          if (ready.test(log)) resolve();
        });
        child.on("exit", () => reject(new Error(log)));
      });
    },
    async stop(signal = stopSignal) {
      running?.child.kill(signal);
      await running?.exited;
    },
    async remove() {
      await control.stop();
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
  return control;
}

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "pier-service-"));
  if (USER.uid) chownSync(folder, USER.uid, USER.gid);
  return folder;
}

/** Puts an empty `data` in `folder`. A copy of the first that was made takes an eighth of the time of `initdb`. */
function makeData(initdb, folder) {
  const layout = ["-D", "data", "-U", "pier", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  const madeFrom = JSON.stringify([initdb, statSync(initdb).mtimeMs, layout, process.getuid()]);
  const template = join(TEMPLATES, hash("sha256", madeFrom));
  // Unlike Node's own copying, this keeps the owner.
  const copyData = (from, to) => execFileSync("cp", ["-Rp", join(from, "data"), to]);
  if (existsSync(template)) return void copyData(template, folder);

  execFileSync(initdb, layout, { ...USER, cwd: folder, env: { LC_ALL: "C" }, stdio: "pipe" });
  mkdirSync(TEMPLATES, { recursive: true });
  // Renamed last, so that no other process copies half of it.
  const partial = mkdtempSync(`${template}.partial-`);
  copyData(folder, partial);
  try {
    renameSync(partial, template);
  } catch (error) {
    rmSync(partial, { recursive: true });
    if (!existsSync(template)) throw error;
  }
}

/** @param tls The paths of a certificate and its key, for a server that offers TLS. */
export async function startPostgres(tls = undefined) {
  const [folder, port, initdb] = [newFolder(), await reservePort(), realpathSync(findProgram("initdb"))];
  makeData(initdb, folder);
  const args = ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", ""];
  // Only a loss of power would show the difference. The benchmark has to pay for each commit, as a user does.
  if (process.env.VITEST) args.push("-c", "fsync=off");
  for (const [name, path] of Object.entries(tls ?? {})) {
    writeFileSync(join(folder, name), readFileSync(path), { mode: 0o600 });
    if (USER.uid) chownSync(join(folder, name), USER.uid, USER.gid);
    args.push("-c", "ssl=on", "-c", `ssl_${name}_file=${join(folder, name)}`);
  }
  // SIGQUIT is its crash, with no checkpoint.
  const postgres = service(folder, join(dirname(initdb), "postgres"), args, /ready to accept connections/, "SIGQUIT");
  await postgres.start();

  const urlOf = (name) => `postgres://pier@127.0.0.1:${port}/${name}`;
  return Object.assign(postgres, {
    /** Resolves with the URL of an empty one. */
    async newDatabase() {
      const name = `pier_${randomUUID().slice(0, 8)}`;
      await queryPostgres(urlOf("postgres"), `create database ${name}`);
      return urlOf(name);
    },
  });
}

export async function queryPostgres(url, sql, ...parameters) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql, parameters).finally(() => client.end())).rows;
}

export async function startNats(config = "") {
  const [folder, port] = [newFolder(), await reservePort()];
  writeFileSync(join(folder, "nats.conf"), `listen: "127.0.0.1:${port}"\n${config}`, { mode: 0o644 });
  const nats = service(folder, findProgram("nats"), ["-c", "nats.conf"], /Server is ready/, "SIGKILL");
  await nats.start();
  return Object.assign(nats, { url: `nats://127.0.0.1:${port}` });
}

/** In transaction mode, and otherwise as it comes. `url` leads through it to `database`. */
export async function startPgBouncer(database, config = "") {
  const [folder, port] = [newFolder(), await reservePort()];
  const settings = `
[databases]
* = host=127.0.0.1 port=${new URL(database).port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
${config}
`;
  writeFileSync(join(folder, "pgbouncer.ini"), settings, { mode: 0o644 });
  writeFileSync(join(folder, "users"), '"pier" ""\n', { mode: 0o644 });
  const pgbouncer = service(folder, findProgram("pgbouncer"), ["pgbouncer.ini"], /process up/, "SIGKILL");
  await pgbouncer.start();
  return Object.assign(pgbouncer, { url: database.replace(/:\d+/, `:${port}`) });
}
