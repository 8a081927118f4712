import { describe, expect, test } from "vitest";
import { configureGit, runTurn } from "../../support/projects.ts";
import { HAS_SANDBOX } from "../../support/sandboxes.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { SOAKING } from "../../support/soak.ts";
import { watchTerminal } from "../../support/terminals.ts";
import { until } from "../../support/views.ts";
import { contentsOf } from "../workspace/directories.ts";
import { repositoryAt } from "../workspace/repositories.ts";

describe.skipIf(!HAS_SERVICES)("in a cluster", { timeout: 180_000 }, () => {
  test.runIf(SOAKING)(
    "a terminal keeps its session on its node and works from another, as do a worktree, a rewind and a sandbox",
    async () => {
      configureGit();
      const flagsOf = () => ["--unload-after", "10ms"];
      const { model, nodes, workspace, query, watchEverywhere } = await startCluster({ size: 2, flagsOf });
      const { git, commit } = repositoryAt(workspace);
      git("init");
      commit({ a: "0" });

      // Only the first node has this worktree, so the second sends each command there.
      const [, remote] = (await watchEverywhere({ worktree: true })).sessions;
      const prompt = await runTurn(model, remote, "printf 1 > a");
      await remote.rewind(prompt, { files: true });
      expect(contentsOf(remote.snapshot.cwd)).toEqual({ a: "0" });

      const [near, far] = (await watchEverywhere()).sessions;
      const { id } = await near.terminals.open();
      await until(far, ({ terminals }) => terminals?.length === 1);
      const viewer = await watchTerminal(far, id);
      // By the time that the other session has been let go, this one would have been too.
      await remote.rename("Idle");
      await expect.poll(() => query("select id from sessions where owner is not null")).toEqual([{ id: near.id }]);
      // Keys come faster than the trips between the nodes, and none may be dropped as too late.
      for (const key of `echo${" ".repeat(400)}in order $((6*7))\r`) viewer.terminal.write(key);
      await viewer.shows(/in order 42/);

      if (HAS_SANDBOX) {
        const [, sandboxed] = (await watchEverywhere({ sandbox: true })).sessions;
        await runTurn(model, sandboxed, "printf 2 > a; git commit -qam Inside");
        await sandboxed.sandbox.takeOut({ expect: (await sandboxed.files.branch()).head });
        expect(git("show", `${sandboxed.snapshot.sandbox.clone.branch}:a`)).toBe("2");
      }

      await nodes[0].stop("SIGKILL");
      await expect.poll(() => [viewer.exitCode, far.snapshot.terminals]).toEqual([null, undefined]);
    },
  );
});
