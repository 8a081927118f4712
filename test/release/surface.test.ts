import { expect, test } from "vitest";
import { loadRecord } from "../support/release/records.ts";
import { RELEASES, TODAY } from "../support/release/releases.ts";
import { findBreaks } from "../support/release/surface/breaks.ts";
import { readSurface } from "../support/release/surface/surface.ts";

test("nothing that a release made public has been removed or narrowed", async () => {
  const today = await readSurface(TODAY);
  for (const release of RELEASES) {
    for (const [name, part] of Object.entries(loadRecord(release, "surface"))) {
      expect.soft(findBreaks(part, today[name]), `${name}, since ${release.version}`).toEqual([]);
    }
  }
});
