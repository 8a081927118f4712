/** `pier user`. Its code is loaded only when it is used. */

import { type Command, Option } from "commander";
import { withServer } from "../client/cli/locate.ts";
import { dollarsOrNone } from "./flags.ts";

type Users = typeof import("../client/cli/users.ts");
type Pier = Parameters<Users["listUsers"]>[0];

export function addUserCommands(program: Command): void {
  const run = async (action: (users: Users, pier: Pier) => Promise<void>): Promise<void> => {
    const users = await import("../client/cli/users.ts");
    await withServer(program.opts(), (pier) => action(users, pier));
  };
  const user = program.command("user").description("add, list, change and remove the people on this server");

  withRights(user.command("add <name>"))
    .description("add a person, and print a link with which they sign in once")
    .action((name, flags) => run((users, pier) => users.addUser(pier, name, flags)));

  withRights(user.command("set <name>"))
    .description("change a person's rights; a list that is given replaces the one they had")
    .option("--no-admin", "make an admin a member")
    .option("--no-trusted", "sandbox all of their sessions again")
    .option("--no-workspace", "take all of their workspaces away")
    .option("--no-email", "end their single sign-on")
    .addOption(new Option("--all-models", "let them use every model").conflicts("model"))
    .option("--name <name>", "rename them")
    .action((name, flags) => run((users, pier) => users.changeUser(pier, name, flags)));

  user
    .command("link <name>")
    .description("print a new sign-in link for a person, and end their earlier ones")
    .action((name) => run((users, pier) => users.inviteUser(pier, name)));

  user
    .command("token <name>")
    .description("print a token with which a script acts as that person")
    .option("--label <text>", "its name in the list of devices")
    .option("--expires <duration>", "such as 12h or 90d (default: never)")
    .option("--workspace <directory>", "limit it to the sessions in this directory")
    .action((name, flags) => run((users, pier) => users.printToken(pier, name, flags)));

  user
    .command("ls")
    .description("list the people, with their rights and what they have spent this month")
    .option("--json", "print JSON")
    .action((flags) => run((users, pier) => users.listUsers(pier, flags)));

  user
    .command("rm <name>")
    .description("end a person's access; their sessions are kept for the admins")
    .action((name) => run((users, pier) => users.removeUser(pier, name)));
}

function withRights(command: Command): Command {
  const collect = (value: string, earlier: string[] | false | undefined): string[] => [...(earlier || []), value];
  return command
    .option("--workspace <directory>", "where they may make sessions; may be repeated", collect)
    .option("--admin", "let them do all that the owner token may")
    .option("--trusted", "let them run sessions outside a sandbox, which gives them the server's shell")
    .option("--model <provider/id>", "limit them to this model, or to provider/*; may be repeated", collect)
    .option("--budget <dollars>", "the most that their sessions may spend in a month, or none", dollarsOrNone)
    .option("--email <address>", "the address with which they may use single sign-on");
}
