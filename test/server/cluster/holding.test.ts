import { describe, expect, test } from "vitest";
import { holdSession } from "../../support/holder.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { assistant, user } from "../../support/session-files.ts";
import { lines, until } from "../../support/views.ts";

describe.skipIf(!HAS_SERVICES)("in a cluster", { timeout: 180_000 }, () => {
  test("a terminal on one node is watched and driven from another, though no node has its directory", async () => {
    const { nodes } = await startCluster({ size: 2 });
    const terminal = await holdSession(await nodes[0].connect());
    await terminal.report([user("a", null), assistant("b", "a")]);
    const far = await (await nodes[1].connect()).attach(terminal.session);
    await expect.poll(async () => (await terminal.send("pollHold")).viewers).toBe(1);
    await terminal.show({ run: "r" });
    await until(far, ({ run, hold }) => run === "r" && hold.reachable);
    expect(lines(far)).toEqual(["user: a", "assistant: b"]);

    const renaming = far.rename("Far");
    await terminal.report([], { results: [{ id: (await terminal.nextRequest()).id }] });
    await renaming;
    await far.takeOver();
    expect(far.view).toMatchObject({ run: null, problemCode: "bad_directory" });
  });
});
