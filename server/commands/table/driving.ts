/** Setting the agent to work, answering it and stopping it. */

import { COMMANDS, type Params, type Result } from "../../../protocol/commands.ts";
import type { PromptMode } from "../../../protocol/snapshot.ts";
import type { Prompt } from "../../common/state.ts";
import { saveAll, withPaths } from "../../workflow/attachments.ts";
import { type CommandEntry, type Context, changing, command, inSession, internal, starting } from "../define.ts";

export const DRIVING = {
  prompt: prompting("prompt"),
  steer: prompting("steer"),
  followUp: prompting("followUp"),
  edit: command(COMMANDS.edit, {
    role: "driver",
    routing: "ordered",
    run: (params, context) => submit("prompt", params, context, { item: params.item, keepImages: !params.images }),
  }),
  editQueued: command(COMMANDS.editQueued, {
    role: "driver",
    routing: "ordered",
    run: changing((session, { id, text }, command) => session.editQueued(command, id, text)),
  }),
  removeQueued: command(COMMANDS.removeQueued, {
    role: "driver",
    routing: "ordered",
    run: changing((session, { id }, command) => session.removeQueued(command, id)),
  }),
  resume: command(COMMANDS.resume, {
    role: "driver",
    routing: "ordered",
    run: changing((session, _, command) => session.resume(command)),
  }),
  retry: command(COMMANDS.retry, {
    role: "driver",
    routing: "ordered",
    run: changing((session, { item }, command) => session.retry(command, item)),
  }),
  shell: command(COMMANDS.shell, {
    role: "driver",
    directAccess: true,
    routing: "ordered",
    run: starting((session, { command: text, exclude = false }, command) => session.startShell(command, text, exclude)),
  }),
  compact: command(COMMANDS.compact, {
    role: "driver",
    routing: "ordered",
    run: starting((session, { instructions }, command) =>
      session.startChore(command, { type: "compact", instructions }),
    ),
  }),
  navigate: command(COMMANDS.navigate, {
    role: "driver",
    routing: "ordered",
    run: starting((session, { item, tip = false, summarize = false }, command) =>
      session.startChore(command, { type: "navigate", item, tip, summarize }),
    ),
  }),

  // The commands below are not "ordered", because they must work while an earlier command is still waiting.
  answer: command(COMMANDS.answer, {
    role: "driver",
    routing: "direct",
    run: changing((session, { dialog, answer }, command) => session.answer(command, dialog, answer)),
  }),
  abort: command(COMMANDS.abort, {
    role: "driver",
    routing: "direct",
    run: changing((session, { run }, { by }) => session.abort(run, by)),
  }),
  abortShell: command(COMMANDS.abortShell, {
    role: "driver",
    routing: "direct",
    run: changing((session, { id }) => session.abortShell(id)),
  }),
  abortRetry: internal({
    role: "driver",
    routing: "direct",
    run: inSession((session) => session.abortRetry()),
  }),
};

function prompting(mode: PromptMode): CommandEntry<Params<PromptMode>, Result<PromptMode>> {
  return command(COMMANDS[mode], {
    role: "driver",
    routing: "ordered",
    run: (params, context) => submit(mode, params, context),
  });
}

function submit(
  mode: PromptMode,
  { session: id, text, images = [], files = [], askIfExtensionsFail }: Params<PromptMode>,
  { sessions, workflow, command }: Context,
  editing?: Prompt["editing"],
): Promise<Result<PromptMode>> {
  return sessions.use(id, async (session) => {
    const folder = files.length > 0 ? workflow.attachments.folderOf(id) : "";
    const content = { text: withPaths(text, folder, files), images, askIfExtensionsFail, ...(editing && { editing }) };
    const prompt = await session.prompt(command, mode, content, async () => {
      // The terminal's machine would not have the files.
      if (files.length > 0) session.assertNotHeld();
      await saveAll(folder, files);
    });
    return { id: prompt, revision: session.revision };
  });
}
