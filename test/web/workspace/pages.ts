import { repositoryAt } from "../../server/workspace/repositories.ts";
import { configureGit, runTurn } from "../../support/projects.ts";
import { startPage } from "../../support/web/browser.ts";

export const numbered = (count, word = "line") =>
  Array.from({ length: count }, (_, at) => `${word} ${at + 1}\n`).join("");

/** The owner's tab on a session in a repository whose first commit has `files`. */
export async function startProjectPage(files, options = {}) {
  configureGit();
  const before = ({ host }) => {
    const { git, commit } = repositoryAt(host.workspace);
    git("init");
    commit(files);
  };
  const world = await startPage({ before, ...options });
  return {
    ...world,
    ...repositoryAt(world.host.workspace),
    turn: (command) => runTurn(world.model, world.session, command),
  };
}

export const terminalShows = (page, text) => page.locator(".xterm-rows").getByText(text).first().waitFor();

export const isFocused = (locator) => locator.evaluate((element) => element === document.activeElement);
