/** The upgrade of a cluster from each release, on one PostgreSQL and NATS. */

import { describe, expect, onTestFinished, test } from "vitest";
import { temporaryDirectory } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { connectWith, launchCommand, serveWith } from "../../support/release/builds.ts";
import { isInHistory, RELEASES, TODAY } from "../../support/release/releases.ts";
import { HAS_SERVICES, startNats, startPostgres } from "../../support/services/databases.ts";
import { gate, say } from "../../support/services/model.ts";
import { ask, lines, liveText, until } from "../../support/views.ts";

describe.each(RELEASES)("a node of $version", { timeout: 180_000 }, (release) => {
  test.skipIf(!HAS_SERVICES || !isInHistory(release))("keeps today's out while it runs, and is upgraded", async () => {
    const [model, postgres, nats] = await Promise.all([scriptModel(), startPostgres(), startNats()]);
    onTestFinished(() => Promise.all([postgres.remove(), nats.remove()]));
    const flags = ["--database", await postgres.newDatabase(), "--nats", nats.url];
    const node = await serveWith(release, [...flags, "--grace", "0s"]);
    const session = await (await connectWith(release, node)).create();

    const early = ["serve", "--port", "0", "--data-dir", temporaryDirectory(), "--workspace", node.workspace, ...flags];
    const refused = await launchCommand(TODAY, early).ended;
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/not safe while an older Pier uses it/) });
    await ask(session, "Before");
    model.reply(say("Cut short"), gate());
    await session.prompt("Go");
    await until(session, (view) => liveText(view) === "Cut short");
    await session.followUp("Queued");

    // The released client comes back to today's code.
    expect((await node.stop()).code).toBe(0);
    await node.start(TODAY);
    await until(session, ({ paused }) => paused === "interrupted");
    model.reply(say("Finished"));
    await session.resume();
    await session.settled();
    expect(lines(session).slice(0, 3)).toEqual(["user: Before", "assistant: echo: Before", "user: Go"]);
    expect(lines(session).slice(-3)).toEqual(["assistant: Finished", "user: Queued", "assistant: echo: Queued"]);
  });
});
