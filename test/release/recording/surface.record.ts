/** Records the public surface of a release. */

import { test } from "vitest";
import { hasRecord, saveRecord } from "../../support/release/records.ts";
import { RELEASES } from "../../support/release/releases.ts";
import { readSurface } from "../../support/release/surface/surface.ts";

for (const release of RELEASES) {
  test.skipIf(hasRecord(release, "surface"))(release.version, async () => {
    saveRecord(release, "surface", await readSurface(release));
  });
}
