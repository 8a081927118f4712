/** A session in a real repository, and turns that change it. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { newRepository } from "../server/workspace/repositories.ts";
import { scriptModel, startServer } from "./pier.ts";
import { bash, say } from "./services/model.ts";

/** Gives the test's user a name for git. */
export function configureGit() {
  const config = "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n";
  writeFileSync(join(process.env.HOME, ".gitconfig"), config);
}

/** Sends a prompt that the model answers by running `command`. Resolves with the prompt's item, once the run is over. */
export async function runTurn(model, session, command) {
  model.reply(bash(command));
  model.reply(say("Done."));
  const { id } = await session.prompt(command);
  await session.settled();
  return session.view.items.find(({ replaces }) => replaces === id).id;
}

/** @param files The first commit. */
export async function startProject(files = { "a.txt": "one\n" }, options = {}) {
  configureGit();
  const repository = newRepository();
  repository.commit(files);
  const model = await scriptModel();
  const host = await startServer({ workspaces: [repository.root], ...options });
  const client = await host.connect();
  return { ...repository, model, host, client, turn: (session, command) => runTurn(model, session, command) };
}

export function noticesIn({ view }) {
  return view.items.filter(({ kind }) => kind === "notice").map(({ content }) => content[0].text);
}
