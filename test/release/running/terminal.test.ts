/** Today's server, driven by the terminal commands of each release. */

import { describe, expect, test } from "vitest";
import { put } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { runCommand, serveWith } from "../../support/release/builds.ts";
import { isInHistory, RELEASES, TODAY } from "../../support/release/releases.ts";
import { bash } from "../../support/services/model.ts";
import { fromJsonl } from "../../support/session-files.ts";

describe.each(RELEASES)("the terminal commands of $version", (release) => {
  test.skipIf(!isInHistory(release))("find today's server by its data directory, and work with it", async () => {
    const model = await scriptModel();
    const host = await serveWith(TODAY, ["--approvals", "ask"]);
    const pier = async (args, input = "") => {
      const options = { cwd: host.workspace, env: { PIER_DATA_DIR: host.dataDir }, input };
      const { code, stdout, stderr } = await runCommand(release, args, options);
      expect(code, stderr).toBe(0);
      return stdout;
    };

    expect(await pier(["-p", "Hello", "--name", "From a script"])).toBe("echo: Hello\n");
    const [{ id, name }] = JSON.parse(await pier(["ls", "--json"]));
    expect(name).toBe("From a script");

    const events = fromJsonl(await pier(["--continue", "--mode", "json", "Again"]));
    const reply = events.findLast(({ type }) => type === "message_end").message;
    expect([events[0].id, reply.content[0].text]).toEqual([id, "echo: Again"]);
    const answers = fromJsonl(await pier(["--mode", "rpc", "--session", id], '{"type": "get_last_assistant_text"}'));
    expect(answers).toMatchObject([{ success: true, data: { text: "echo: Again" } }]);

    model.reply(bash("echo approved"));
    expect(await pier(["attach", id], "Run it\ny\n")).toMatch(/echo: Hello.*Allow bash\?.*echo: approved/s);

    expect(await pier(["share", id, "--role", "driver", "--label", "Dora"])).toContain(`${host.url}/#token=`);
    const link = await pier(["links", id]);
    expect(link).toMatch(/^\S+ {2}driver .* Dora\n$/);
    await pier(["revoke", link.split(" ")[0]]);
    expect(await pier(["links"])).toBe("");

    const copy = (await pier(["export", id])).replace(id, "a-copy");
    expect(await pier(["import", put(host.workspace, "copy.jsonl", copy)])).toContain("a-copy");
    expect(await pier(["-p", "In the copy", "--session", "a-copy"])).toBe("echo: In the copy\n");
    expect(model.context[0].content).toEqual([{ type: "text", text: "Hello" }]);
    expect(await pier(["doctor"])).toContain(host.url);
  });
});
