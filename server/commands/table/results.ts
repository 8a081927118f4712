/** What programs use over HTTP to get the result of a prompt. */

import type { Image } from "../../../protocol/commands.ts";
import type { ResultQuery } from "../../session/index.ts";
import { internal, starting, type Target } from "../define.ts";
import { inGuestTurn } from "../guest-turns.ts";

type OutputRequest = Target & {
  key: string | undefined;
  text: string;
  images: Image[] | undefined;
  /** A JSON Schema that has passed `assertUsableSchema`. */
  outputSchema: object;
};

export const RESULTS = {
  result: internal({
    role: "viewer",
    routing: "direct",
    repeatable: true,
    run({ session, ...query }: Target & ResultQuery, { sessions, principal }) {
      return sessions.use(session, (loaded) => {
        return loaded.result(query, (search) => inGuestTurn(principal, "result", search));
      });
    },
  }),
  /** Like `followUp`, for the prompt of a task whose answer must fit a schema. A session can have one such prompt. */
  askForOutput: internal({
    role: "owner",
    routing: "ordered",
    keyed: true,
    run: starting((session, { text, images = [], outputSchema }: OutputRequest, command) =>
      session.prompt(command, "followUp", { text, images, outputSchema: JSON.stringify(outputSchema) }),
    ),
  }),
};
