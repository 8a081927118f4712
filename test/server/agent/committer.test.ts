import { expect, test } from "vitest";
import { Committer } from "../../../server/agent/port/committer.ts";
import { nextTurn } from "../../../server/common/clock.ts";

test("a change is sent soon, unless a commit that pi waits for has already taken it", async () => {
  const [pending, sent] = [[], []];
  const request = async (_name, { change }) => void sent.push(change.dequeue);
  const commits = new Committer({ endpoint: { request } }, () => ({ dequeue: pending.splice(0) }));
  const change = (name) => {
    pending.push(name);
    commits.commitSoon();
  };

  change("a");
  await commits.commit();
  await nextTurn();
  change("b");
  await commits.commit();
  change("c");
  change("d");
  await expect.poll(() => sent).toEqual([["a"], ["b"], ["c", "d"]]);
});
