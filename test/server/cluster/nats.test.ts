import { describe, expect, onTestFinished, test } from "vitest";
import { connectNats } from "../../../server/cluster/nats.ts";
import { HAS_SERVICES, startNats } from "../../support/services/databases.ts";

const LOG = { warn() {}, error() {} };

describe.runIf(HAS_SERVICES)("credentials in the URL of NATS", () => {
  test.for([
    ["a user and a password", 'user: "ann", password: "p@ss/word"', "ann:p%40ss%2Fword", "ann:wrong"],
    ["a token", 'token: "s3cret"', "s3cret", "wrong"],
  ])("%s are sent", async ([, authorization, right, wrong]) => {
    const nats = await startNats(`authorization { ${authorization} }`);
    onTestFinished(() => nats.remove());
    const connectAs = (credentials) => connectNats(nats.url.replace("//", `//${credentials}@`), "c", 1000, LOG);

    await (await connectAs(right)).close();
    await expect(connectAs(wrong)).rejects.toThrow(/Authorization/i);
  });
});
