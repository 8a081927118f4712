import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { appendFileSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { prepare } from "../../server/agent/transcript/entries.ts";
import { openSqlite } from "../../server/store/sqlite/open.ts";
import { launch, pier, spawnServer } from "../support/command.ts";
import { temporaryDirectory } from "../support/files.ts";
import { http } from "../support/http.ts";
import { scriptModel } from "../support/pier.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { SOAKING } from "../support/soak.ts";
import { seedOldRows } from "../support/stores.ts";
import { ask, lines, until } from "../support/views.ts";

const MiB = 2 ** 20;
const NAMESPACE = ["--map-root-user", "--mount"];
/** Some systems do not let an ordinary user make a namespace. */
const CAN_MOUNT = spawnSync("unshare", [...NAMESPACE, "mount", "-t", "tmpfs", "none", "/tmp"]).status === 0;

/** A real file system of 48 MiB. `inside` starts a program that sees it at `path`. */
async function mountSmallDisk() {
  const path = temporaryDirectory();
  const script = 'mount -t tmpfs -o size=48m none "$0" && echo mounted && cat';
  const holder = launch("unshare", [...NAMESPACE, "sh", "-c", script, path], { input: null });
  await holder.printed(/mounted/);
  const fromOutside = join(`/proc/${holder.child.pid}/root`, path);
  return {
    path,
    fromOutside,
    inside: ["nsenter", "--target", String(holder.child.pid), "--user", "--mount", "--preserve-credentials"],
    fill: () => expect(() => appendFileSync(join(fromOutside, "filler"), Buffer.alloc(48 * MiB))).toThrow("ENOSPC"),
  };
}

async function start() {
  await scriptModel();
  const [disk, cwd] = [await mountSmallDisk(), temporaryDirectory()];
  const host = await spawnServer(["--data-dir", disk.path, "--workspace", cwd], { wrapper: disk.inside, cwd });
  const client = await host.connect();
  const session = await client.create();
  await ask(session, "Hello");
  const importMiB = (size) => {
    const entries = conversation(size, () => randomBytes(MiB / 2).toString("hex"));
    return client.import(toJsonl([header({ id: `size-${size}`, cwd }), ...entries]));
  };
  const readiness = async () => {
    const { status, body } = await http(`${host.url}/readyz`);
    return `${status} ${body.error?.message ?? ""}`;
  };
  return { disk, host, client, session, importMiB, readiness };
}

describe.skipIf(!CAN_MOUNT)("on a full disk", () => {
  test("readiness fails, a link can be revoked, and deleting a session makes room again", async () => {
    const { disk, client, session, importMiB, readiness } = await start();
    const large = await importMiB(4);
    const { link } = await client.share(session.id);
    const exhaust = async () => {
      disk.fill();
      expect(await readiness()).toMatch(/^503 .*the disk is full/);
      // The write-ahead log has room of its own, until that is used up too.
      const renames = async () => {
        for (let count = 0; count < 2000; count++) await session.rename(`Name ${count}`);
      };
      await expect(renames()).rejects.toMatchObject({ code: "storage_failed" });
    };

    await exhaust();
    await client.revoke(link.id);
    await exhaust();
    await client.delete(large.session);
    expect(await readiness()).toBe("200 ");
    await ask(session, "Again");
    expect(lines(session).at(-1)).toBe("assistant: echo: Again");
    expect((await client.list()).sessions.map(({ id }) => id)).toEqual([session.id]);
  });

  test.each(SOAKING ? ["SIGTERM", "SIGKILL"] : ["SIGKILL"])(
    "the server starts again after %s, to read and delete",
    async (signal) => {
      const { disk, host, client, session, importMiB, readiness } = await start();
      const large = await importMiB(4);
      await host.stop(signal);
      await until(session, (view) => !view.confirmed);
      disk.fill();

      await host.start();
      expect(await readiness()).toMatch(/^503 .*the disk is full/);
      expect(lines(await (await host.connect()).attach(session.id))).toEqual(["user: Hello", "assistant: echo: Hello"]);
      expect((await client.search("hello")).hits).toHaveLength(2);
      expect((await pier(["ls", "--data-dir", disk.fromOutside])).stdout).toContain("Hello");
      await client.delete(large.session);
      expect(await readiness()).toBe("200 ");
    },
  );

  test("a session that the first release stored can be read and deleted before its turn to be converted", async () => {
    const { disk, host, client } = await start();
    client.close();
    await host.stop();
    // SQLite would resolve the path from outside to the folder under the mount, so a copy is changed.
    const [database, copy] = [disk.fromOutside, temporaryDirectory()].map((folder) => join(folder, "pier.db"));
    copyFileSync(database, copy);
    const store = await openSqlite(copy);
    const entries = conversation(600, () => randomBytes(500).toString("hex")).map((one) => prepare(one, one.parentId));
    for (const id of ["read", "deleted"]) await seedOldRows(store, id, entries);
    await store.close();
    copyFileSync(copy, database);
    disk.fill();

    await host.start();
    const owner = await host.connect();
    expect((await owner.attach("read")).view.items.at(-1)).toEqual(entries.at(-1).item);
    await owner.delete("deleted");
    expect((await owner.list()).sessions.map(({ id }) => id)).not.toContain("deleted");
  });

  test("an import that does not fit is refused, and gives back the space that it took", async () => {
    const { session, importMiB, readiness } = await start();
    await expect(importMiB(40)).rejects.toMatchObject({ code: "storage_failed" });
    expect(await readiness()).toBe("200 ");
    await importMiB(3);
    await ask(session, "Again");
  });
});
