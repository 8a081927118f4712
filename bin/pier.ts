/** The `pier` command. Only `serve` loads the server, so the other commands start quickly. */

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { Command, Option } from "commander";
import { doctor } from "../client/cli/doctor.ts";
import { type ExportOptions, exportFile, type ImportOptions, importFiles } from "../client/cli/files.ts";
import { dataDirOf, withServer } from "../client/cli/locate.ts";
import { type ListOptions, listSessions } from "../client/cli/ls.ts";
import { listLinks, printOwnerLink, revokeLink, type ShareOptions, share } from "../client/cli/share.ts";
import { warn } from "../client/cli/terminal.ts";
import { expandPath, FILES } from "../local/paths.ts";
import { messageOf } from "../protocol/errors.ts";
import { LOG_LEVELS } from "../server/options.ts";
import { addAcpCommand } from "./acp.ts";
import { addBackgroundCommands, keepPrompts } from "./background/commands.ts";
import { addDeviceCommands } from "./devices.ts";
import { addEndingCommands } from "./ending.ts";
import { between, flag, listFlag, oneOf, splitAtPi, switchFlag } from "./flags.ts";
import { addPromptingCommands, PROMPTING_HELP } from "./prompting.ts";
import { tuneRuntime } from "./runtime.ts";
import { addUserCommands } from "./users.ts";
import { hideSqliteWarning } from "./warnings.ts";

const { version } = createRequire(import.meta.url)("pi-pier/package.json") as { version: string };

const EXAMPLES = `${PROMPTING_HELP}

Examples:
  pier serve                           host sessions in this directory
  pier serve --detach                  the same in the background, until pier stop
  pier -p "Why does the build fail?"   ask in a new session
  git diff | pier -c -p "Review this"  go on in the latest one
  pier --mode json "List the files" | jq -c 'select(.type == "message_end")'
  pier pi                              pi's own terminal, live in the browser too
  pier attach ID                       follow a session, and take part

Any unique start of an id will do.
Commands find the server through the data directory, or by PIER_URL and PIER_TOKEN.`;

const { forPier, forPi } = splitAtPi(process.argv.slice(2));

const program = new Command("pier")
  .description("A session server for the pi coding agent.")
  .version(version)
  .addOption(flag("--data-dir <dir>", "where the database and the token are kept (default: ~/.pier)"))
  .configureHelp({ showGlobalOptions: true })
  .addHelpText("after", EXAMPLES);

const serveCommand = program
  .command("serve")
  .description("run the server")
  .addOption(flag("--host <address>", "the address to bind (default: 127.0.0.1)"))
  .addOption(flag("--port <number>", "the port, or 0 for a free one (default: 4141)").argParser(between(0, 65_535)))
  .addOption(listFlag("--workspace <dir>", "let sessions run in this directory (default: here); repeatable", delimiter))
  .addOption(listFlag("--allow-origin <origin>", "admit a web app on this origin; repeatable", /[,\s]/))
  .addOption(flag("--public-url <url>", "the address at which people reach the server through a proxy"))
  .addOption(flag("--tls-cert <file>", "speak TLS with this PEM certificate"))
  .addOption(flag("--tls-key <file>", "and this key"))
  .addOption(
    flag("--approvals <mode>", "ask: tools that change things wait for a person (default: off)").argParser(
      oneOf(["off", "ask"]),
    ),
  )
  .addOption(switchFlag("--approve", "load each project's .pi/ even if it is not trusted in pi"))
  .addOption(switchFlag("--sandbox", "run sessions only in sandboxes"))
  .addOption(listFlag("--allow-domain <domain>", "let every sandbox reach this domain; repeatable", /[,\s]/))
  .addOption(flag("--oidc-issuer <url>", "let the people whom an admin has listed sign on at this OpenID provider"))
  .addOption(flag("--oidc-client-id <id>", "this server's id there; its secret goes in PIER_OIDC_CLIENT_SECRET"))
  .addOption(flag("--resume-within <time>", "resume runs that were interrupted less than this ago, such as 10m"))
  .addOption(flag("--grace <time>", "how long runs get to finish after SIGTERM (default: 8s)"))
  .addOption(flag("--database <url>", "keep the sessions in PostgreSQL"))
  .addOption(flag("--nats <url>", "and be one node of a cluster, with this NATS"))
  .addOption(flag("--lease <time>", "how long a dead node keeps its sessions (default: 10s)"))
  .addOption(flag("--channels <file>", "connect chat platforms, as this JSON file says"))
  .addOption(flag("--webhook <url>", "post here when a session waits, finishes, fails or reaches its cap"))
  .addOption(flag("--unload-after <time>", "free an idle session's agent after this long, or never (default: 5m)"))
  .addOption(
    flag("--max-workers <number>", "the most processes that run agents (default: by the memory)").argParser(
      between(2, 10_000),
    ),
  )
  .addOption(
    flag("--checkpoints <mode>", "off: keep no copies of files for rewinding turns (default: on)").argParser(
      (text) => oneOf(["on", "off"])(text) === "on",
    ),
  )
  .addOption(flag("--max-connections <number>", "refuse more (default: 20000)").argParser(between(1, 1_000_000)))
  .addOption(flag("--log-level <level>", `${LOG_LEVELS.join(", ")} (default: warn)`).argParser(oneOf(LOG_LEVELS)))
  .action(async ({ detach }: { detach?: boolean }, command: Command) => {
    if (detach) return (await import("./background/detach.ts")).detach(command);
    const loaded = tuneRuntime();
    const { serve } = await import("./serve.ts");
    await serve(command.optsWithGlobals());
    loaded();
  });

addBackgroundCommands(program, serveCommand);
addPromptingCommands(program);
addEndingCommands(program);
addAcpCommand(program, version);

program
  .command("pi [args...]")
  .description("run pi's own terminal, live in Pier; --session [id] takes a hosted session into it")
  .action(async () => {
    const { runPi } = await import("../client/cli/pi/pi.ts");
    process.exitCode = await runPi(program.opts(), forPi);
  });

program
  .command("ls")
  .description("list the sessions")
  .option("--archived", "those that are archived instead")
  .option("--json", "as a JSON array")
  .action((options: ListOptions) => withServer(program.opts(), (pier) => listSessions(pier, options)));

program
  .command("share <id>")
  .description("print a link that lets somebody into one session, or share it with somebody who has an account")
  .option("--role <role>", "viewer, who reads, or driver, who also prompts", oneOf(["viewer", "driver"]), "viewer")
  .option("--expires <time>", "such as 1h or 7d (default: never)")
  .option("--label <name>", "whom it is for")
  .addOption(new Option("--with <name>", "share it with this person, or with team").conflicts(["expires", "label"]))
  .addOption(new Option("--stop <name>", "end that share").conflicts(["with", "role", "expires", "label"]))
  .action((id: string, options: ShareOptions) => withServer(program.opts(), (pier) => share(pier, id, options)));

program
  .command("links [id]")
  .description("list the links to one session, or to all")
  .action((id?: string) => withServer(program.opts(), (pier) => listLinks(pier, id)));

program
  .command("revoke <link>")
  .description("end a link, by its id, and disconnect those who use it")
  .action((link: string) => withServer(program.opts(), (pier) => revokeLink(pier, link)));

addDeviceCommands(program);
addUserCommands(program);

program
  .command("token")
  .description("print the owner's link")
  .option("--rotate", "replace the owner token first, which signs out its users and every device")
  .action(({ rotate }: { rotate?: boolean }) => printOwnerLink(program.opts(), rotate ?? false));

program
  .command("doctor [url]")
  .description("check the set-up, and name what is wrong")
  .action((url?: string) => doctor(program.opts(), url));

program
  .command("import [paths...]")
  .description("import pi's session files, or directories of them (default: all of yours)")
  .option("--cwd <dir>", "run them in this directory instead of their own")
  .option("--repair", "save what can be read of a damaged file, which is left as it is")
  .action((paths: string[], options: ImportOptions) =>
    withServer(program.opts(), (pier) => importFiles(pier, paths, options)),
  );

program
  .command("export <id>")
  .description("write a session to stdout, as a file that pi opens")
  .option("--html", "as a page instead")
  .action((id: string, options: ExportOptions) => withServer(program.opts(), (pier) => exportFile(pier, id, options)));

program
  .command("backup <file>")
  .description("copy the database, whether or not a server is using it")
  .action(async (file: string) => {
    const { backUp } = await import("../server/store/sqlite/backup.ts");
    const dataDir = dataDirOf(program.opts());
    if (process.env.PIER_DATABASE?.trim() || existsSync(join(dataDir, FILES.usesPostgres))) {
      throw new Error("The sessions are in PostgreSQL, so back them up with pg_dump.");
    }
    backUp(join(dataDir, FILES.database), expandPath(file));
  });

program
  .command("migrate")
  .description("copy the data directory's sessions into PostgreSQL, and check the copy")
  .addOption(flag("--to <url>", "an empty database").makeOptionMandatory())
  .action(async ({ to }: { to: string }) => {
    const { migrate } = await import("./migrate.ts");
    await migrate(dataDirOf(program.opts()), to);
  });

// EPIPE means that the program reading the output has exited, as in `pier ls | head`.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

// A failed write to stderr cannot be reported anywhere, and a lost warning is no reason to stop.
process.stderr.on("error", () => {});
hideSqliteWarning();
try {
  await program.parseAsync(keepPrompts(forPier), { from: "user" });
} catch (error) {
  warn(messageOf(error));
  process.exitCode = 1;
}
