/** Today's app, in a browser that the app of each release has used. */

import { expect, test } from "vitest";
import { scriptModel } from "../../support/pier.ts";
import { serveWith } from "../../support/release/builds.ts";
import { isInHistory, RELEASES, TODAY } from "../../support/release/releases.ts";
import {
  describeInBrowser,
  newProfile,
  openTab,
  promptBox,
  queueRows,
  send,
  shows,
  status,
} from "../../support/web/browser.ts";
import { untilControlled, untilKept } from "../../support/web/kept.ts";

describeInBrowser("a browser that a release has used", () => {
  test.each(RELEASES.filter(isInHistory))(
    "keeps its token, draft and pending prompt from $version",
    async (release) => {
      const model = await scriptModel();
      const host = await serveWith(release);
      const page = await openTab(`${host.url}/#token=${host.token}`, await newProfile({ serviceWorkers: "allow" }));
      await send(page, "Before");
      await shows(page, "echo: Before");
      await host.stop();
      await status(page, "Reconnecting");
      await send(page, "Pending");
      await queueRows(page).waitFor();
      await promptBox(page).fill("Half a thought");
      await page.goto("about:blank");

      await host.start(TODAY);
      await page.goto(host.url);
      await untilControlled(page);
      await untilKept(page, "echo: Pending");
      await host.stop();
      await page.reload();
      await shows(page, "echo: Pending");
      expect([await promptBox(page).inputValue(), model.requests.length]).toEqual(["Half a thought", 2]);
    },
  );
});
