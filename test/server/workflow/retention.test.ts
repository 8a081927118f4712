import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LIMITS } from "../../../protocol/limits.ts";
import { changeLog, readLog } from "../../../server/workflow/checkpoints/log.ts";
import { applyRetention, DAY_MS } from "../../../server/workflow/checkpoints/retention.ts";
import { takeCheckpoint } from "../../../server/workspace/checkpoints/take.ts";
import { put, temporaryDirectory } from "../../support/files.ts";

test("checkpoints are dropped by age and by the store's size, the oldest first, and the store goes with the last", async () => {
  const place = { root: temporaryDirectory(), store: join(temporaryDirectory(), "store"), dataDir: undefined };
  for (const day of [1, 2, 3, 4]) {
    put(place.root, "file", randomBytes(100_000));
    const { checkpoint } = await takeCheckpoint(place);
    const step = { kind: "turn", id: `day ${day}`, time: day * DAY_MS, before: checkpoint, after: checkpoint };
    await changeLog(place, "session", ({ steps }) => steps.push(step));
  }
  const keptOn = async (day, maxBytes) => {
    await applyRetention(place.store, { now: day * DAY_MS, exists: async () => true, maxBytes });
    return (await readLog(place, "session")).steps.map(({ id }) => id);
  };

  expect(await keptOn(LIMITS.checkpointDays + 1.5)).toEqual(["day 2", "day 3", "day 4"]);
  expect(await keptOn(5, 280_000)).toEqual(["day 3", "day 4"]);
  expect([await keptOn(100), existsSync(place.store)]).toEqual([[], false]);
});
