/**
 * The commands that work in one session: `-p`, `--mode` and `attach`.
 * `attach` and each mode are loaded only when they are used, since every `pier` command would otherwise wait for them.
 */

import { type Command, Option } from "commander";
import { chooseSession, existingSession, type SessionFlags } from "../client/cli/choosing.ts";
import { readPrompt } from "../client/cli/input.ts";
import { locate, withServer } from "../client/cli/locate.ts";
import { printAnswer } from "../client/cli/print.ts";
import { withStartupReports } from "../client/cli/startup.ts";
import { warn } from "../client/cli/terminal.ts";
import { dollarsOrNone, oneOf } from "./flags.ts";
import { acceptScreenFlags } from "./screen-flags.ts";

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export const PROMPTING_HELP = `
Prompting:
  -p, --print TEXT    send TEXT, after whatever is piped in, and print the answer
  --mode json TEXT    the same, and print pi's JSON events
  --mode rpc          speak pi's RPC on stdin and stdout
  --session <id>      go on in this session
  -c, --continue      go on in this directory's latest session
  --cwd <dir>         use this directory instead
  --model <name>      provider/id, or an id with or without --provider <name>
  --thinking <level>  ${THINKING_LEVELS.join(", ")}
  -n, --name <name>   name the session
  --approvals <mode>  ask: tools that change things wait for a person; or off
  --spending-cap <n>  pause once the session has cost n US dollars; or none
  --sandbox           work in a sandbox, on a clone of the project
  --worktree          work on a new branch, in a git worktree of its own
  --base <ref>        start that branch here (default: the last commit)
  --branch <name>     and name it so`;

interface AskFlags extends Omit<SessionFlags, "session"> {
  print?: boolean;
  /** False for `--no-session`. */
  session?: string | false;
}

export function addPromptingCommands(program: Command): void {
  withSessionFlags(program.command("attach [id]"))
    .description("follow a session, and take part in it")
    .addHelpText("after", "\nExamples:\n  pier attach ID\n  pier attach --continue")
    .action((id: string | undefined, flags: SessionFlags) =>
      withServer(program.opts(), async (pier) => {
        const session = await existingSession(pier, { ...flags, session: id ?? flags.session });
        if (session === undefined) throw new Error("Name a session. To see the ids: pier ls");
        const { attach } = await import("../client/cli/attach.ts");
        await attach(await chooseSession(pier, { ...flags, session, continue: false, cwd: undefined }));
      }),
    );

  const asking = withSessionFlags(program.command("ask [text...]", { isDefault: true, hidden: true }))
    .showHelpAfterError("(put -- before a prompt that starts with a dash)")
    .option("-p, --print")
    .option("--sandbox")
    .option("--worktree")
    .option("--base <ref>")
    .option("--branch <name>")
    .option("--mode <mode>", "", oneOf(["text", "json", "rpc"]))
    .addOption(new Option("--no-session").default(undefined))
    .action((words: string[], flags: AskFlags) => ask(program, words, flags));
  acceptScreenFlags(asking);
}

function withSessionFlags(command: Command): Command {
  return command
    .option("--session <id>", "this session")
    .option("-c, --continue", "this directory's latest session")
    .option("--cwd <dir>", "use this directory instead")
    .option("--provider <name>", "the provider of --model")
    .option("--model <name>", "use this model")
    .option("--thinking <level>", THINKING_LEVELS.join(", "), oneOf(THINKING_LEVELS))
    .option("--approvals <mode>", "ask: tools that change things wait for a person; or off", oneOf(["off", "ask"]))
    .option("--spending-cap <n>", "pause once the session has cost n US dollars; or none", dollarsOrNone)
    .option("-n, --name <name>", "name the session");
}

async function ask(program: Command, words: string[], { print, mode, ...given }: AskFlags): Promise<void> {
  if (!print && !mode && words.length === 0) program.help();
  const misplaced = program.commands.find((command) => command.name() === words[0]);
  if (!print && !mode && misplaced) throw new Error(`Put the flags after the command: pier ${misplaced.name()} …`);
  if (!print && !mode) throw new Error(`There is no command "${words[0]}". To send a prompt, use -p. See pier --help.`);
  if (mode === "rpc" && words.length > 0) throw new Error("With --mode rpc, send prompts as commands on stdin.");
  if (given.session === false) warn("--no-session has no effect: the server keeps every session");

  const where = program.opts();
  const flags = { ...given, mode, session: given.session === false ? undefined : given.session };
  const server = locate(where);
  const text = mode === "rpc" ? "" : await readPrompt(words);
  if (mode !== "json" && mode !== "rpc") {
    return withServer(where, async (pier) => printAnswer(await chooseSession(pier, flags, text), text));
  }

  const { id } = await withServer(where, (pier) => chooseSession(pier, flags, text));
  if (mode === "json") {
    const { printEvents } = await import("../client/cli/json.ts");
    return withStartupReports(server, id, () => printEvents(server, id, text));
  }
  const { relayRpc } = await import("../client/cli/rpc.ts");
  return withStartupReports(server, id, () => relayRpc(server, id));
}
