/** The `acp` command. The protocol's SDK is loaded only when the command runs. */

import type { Command } from "commander";
import type { AgentOptions } from "../client/cli/acp/agent.ts";
import { oneOf } from "./flags.ts";
import { THINKING_LEVELS } from "./prompting.ts";

interface AcpFlags extends Pick<AgentOptions, "cwd" | "model" | "approvals"> {
  thinking?: AgentOptions["thinkingLevel"];
}

export function addAcpCommand(program: Command, version: string): void {
  program
    .command("acp")
    .description("serve an editor, in the Agent Client Protocol on stdin and stdout")
    .option("--cwd <dir>", "use this directory in place of the editor's")
    .option("--model <name>", "the model of new sessions")
    .option("--thinking <level>", THINKING_LEVELS.join(", "), oneOf(THINKING_LEVELS))
    .option("--approvals <mode>", "ask or off, for new sessions (default: the server's)", oneOf(["off", "ask"]))
    .action(async ({ thinking, ...flags }: AcpFlags) => {
      const { speakAcp } = await import("../client/cli/acp/index.ts");
      await speakAcp({ ...program.opts(), ...flags, thinkingLevel: thinking, version });
    });
}
