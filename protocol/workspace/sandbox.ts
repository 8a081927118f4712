/** Putting a session in a sandbox, widening its network, and taking its commits out. */

import Type, { type Static } from "typebox";
import { Applied, command, flag, key } from "../command.ts";
import { Id, Nullable } from "../scalars.ts";

/** What holds for every session of a server. */
export const SandboxRules = Type.Object({ required: Type.Boolean(), allowedDomains: Type.Array(Type.String()) });
export type SandboxRules = Static<typeof SandboxRules>;

export const SANDBOXING = {
  sandboxRules: command({}, SandboxRules),
  /** Does nothing to a session that is sandboxed already. */
  sandbox: command({ session: Id, key }, Applied),
  /** Either way, the domain leaves `refusedHosts`. */
  allowDomain: command({ session: Id, key, domain: Type.String({ maxLength: 2048 }), allow: Type.Boolean() }, Applied),
  /** With `expect`, it is refused unless that is still the sandbox's last commit. */
  takeOut: command(
    { session: Id, key, push: flag, expect: Type.Optional(Id) },
    Type.Object({ output: Type.String(), pullRequestUrl: Nullable(Type.String()) }),
  ),
};
