import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pair } from "../../client/index.ts";
import { pier } from "../support/command.ts";
import { connectTo } from "../support/pier.ts";
import { listed, startTeam } from "../support/team.ts";

test("pier user adds, changes, lists and removes people, and a token of theirs runs a script", async () => {
  const { host, add } = await startTeam();
  mkdirSync(join(host.workspace, "app"));
  const run = (args, env = { PIER_DATA_DIR: host.dataDir }) => pier(args, { cwd: host.workspace, env });

  const added = await run(["user", "add", "Ann", "--workspace", "app/", "--budget", "$5"]);
  expect(added).toMatchObject({ code: 0, stdout: expect.stringMatching(/^http\S+#pair=\S+\n$/) });
  const ann = await connectTo(host.url, (await pair({ url: added.stdout })).token);
  expect(ann.access.user).toMatchObject({ name: "Ann", admin: false, trusted: false });

  await run(["user", "set", "ann", "--trusted"]);
  const bob = await add("Bob");
  const token = (await run(["user", "token", "ANN", "--expires", "1h"])).stdout.trim();
  const asAnn = { PIER_URL: host.url, PIER_TOKEN: token };
  expect(await run(["-p", "Hello"], asAnn)).toMatchObject({ code: 0, stdout: "echo: Hello\n" });
  const [session] = await listed(ann);
  await run(["share", session, "--with", "bob"], asAnn);
  expect(await listed(bob)).toEqual([session]);

  const [first] = (await run(["user", "ls"])).stdout.split("\n");
  expect(first).toContain(`Ann  trusted member  ${host.workspace}/app  budget $5.00  spent $0.00  last seen`);
  expect(await run(["user", "rm", "Bob"], asAnn)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Only an admin"),
  });
  expect((await run(["user", "rm", "Ann"])).code).toBe(0);
  await expect.poll(() => ann.error?.message).toBe("Your account was removed.");
});
