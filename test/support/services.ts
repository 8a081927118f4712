/** A real PostgreSQL and a real NATS, on loopback, in temporary folders. Each has `start`, `stop` and `remove`. */

import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import pg from "pg";
import { findProgram } from "./programs.ts";

export const HAS_SERVICES = Boolean(findProgram("initdb") && findProgram("nats"));

/** PostgreSQL refuses to run as root. */
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

/** For a program that cannot pick its own. */
export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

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

export async function startPostgres() {
  const [folder, port, initdb] = [newFolder(), await freePort(), realpathSync(findProgram("initdb"))];
  const layout = ["-D", "data", "-U", "pier", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  execFileSync(initdb, layout, { ...USER, cwd: folder, env: { LC_ALL: "C" }, stdio: "pipe" });
  const args = ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", ""];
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
  const [folder, port] = [newFolder(), await freePort()];
  writeFileSync(join(folder, "nats.conf"), `listen: "127.0.0.1:${port}"\n${config}`, { mode: 0o644 });
  const nats = service(folder, findProgram("nats"), ["-c", "nats.conf"], /Server is ready/, "SIGKILL");
  await nats.start();
  return Object.assign(nats, { url: `nats://127.0.0.1:${port}` });
}
