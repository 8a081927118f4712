/** When the context is compacted, and what is kept. */

import { say, textOfMessage, usage } from "../../support/services/model.ts";
import { provider, recordsOf } from "./parts.ts";

const compactions = (step) => recordsOf(step, "compaction_end").filter(({ result }) => result).length;

export const context = {
  model: "own/ordinary:high",

  prepare({ model }) {
    const models = ["overridden", "ordinary"].map((id) => ({ id, reasoning: true, contextWindow: 100_000 }));
    return { own: provider(model.url, models) };
  },

  /** Each reply is small enough that pi's default reserve would not compact. */
  async converse({ rpc, model, step, use }) {
    model.otherwise = () => say("Short");
    await step("early");
    model.reply(say("Under the limit"), usage(30_000, 5));
    await step("under");
    model.reply(say("Over the limit"), usage(60_000, 5));
    await step("over");
    await step("after");

    await use("own", "overridden");
    model.reply(say("Over the lower limit"), usage(30_000, 5));
    await step("overridden");
    await step("later", () => rpc.run("Go on"));
  },

  settings: {
    "compaction.reserveTokens": {
      value: 50_000,
      observe: ({ under, over }) => [under, over].map(compactions),
      expected: [0, 1],
    },
    "compaction.keepRecentTokens": {
      value: 1,
      observe: ({ after }) => after.bodies[0].messages.map(textOfMessage).includes("early"),
      expected: false,
    },
    "compaction.modelOverrides": {
      value: { "own/overridden": { reserveTokens: 80_000 } },
      observe: ({ overridden }) => compactions(overridden),
      expected: 1,
    },
  },

  others: {
    "--model provider/id:high": {
      observe: ({ early }) => [early.bodies[0].model, early.bodies[0].reasoning_effort],
      expected: ["ordinary", "high"],
    },
  },
};
