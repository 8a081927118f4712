/** Slash commands. Those of extensions, templates and skills are sent as prompts, and Pier's own are run here. */

import type { AvailableCommand } from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import type { Session } from "../../index.ts";
import { warn } from "../terminal.ts";
import type { Prompt } from "./content.ts";
import type { Editor } from "./editor.ts";
import { invalid } from "./errors.ts";

interface OwnCommand extends AvailableCommand {
  ownerOnly?: boolean;
  run(argument: string): Promise<void>;
}

export class Commands {
  private readonly own: OwnCommand[] = [
    {
      name: "compact",
      description: "Summarise the conversation, to free context",
      input: { hint: "what the summary should keep" },
      run: (instructions) => this.session.compact(instructions ? { instructions } : {}),
    },
    {
      name: "resume",
      description: "Finish an interrupted turn, and run the queued prompts",
      run: async () => {
        await this.session.resume();
        await this.session.settled();
      },
    },
    {
      name: "name",
      description: "Name the session",
      input: { hint: "the name" },
      ownerOnly: true,
      run: async (name) => {
        if (name === "") throw invalid("Give the name too, as in: /name Fix the build");
        await this.session.rename(name);
      },
    },
    {
      name: "reload",
      description: "Read pi's settings, extensions and skills again",
      ownerOnly: true,
      run: async () => {
        await this.session.reload();
        await this.announce();
      },
    },
  ];

  constructor(
    private readonly session: Session,
    private readonly editor: Editor,
  ) {}

  /** Tells the editor which commands there are. Never rejects. */
  async announce(): Promise<void> {
    const { role } = this.session;
    if (role === "viewer") return;
    const fromPi = await this.session.commands().catch((error: unknown) => {
      if (!this.session.error) warn(`could not list the commands: ${messageOf(error)}`);
      return [];
    });
    if (this.session.error) return;

    const availableCommands: AvailableCommand[] = [];
    for (const { name, description, input, ownerOnly } of this.own) {
      if (!ownerOnly || role === "owner") availableCommands.push({ name, description, input });
    }
    for (const { name, description } of fromPi) {
      // pi does not say whether a command takes arguments, and an editor allows none without a hint.
      if (!this.named(name)) availableCommands.push({ name, description, input: { hint: "arguments, if any" } });
    }
    this.editor.update({ sessionUpdate: "available_commands_update", availableCommands });
  }

  /** If the prompt is one of Pier's own commands, returns a function that runs it. */
  find({ text }: Prompt): (() => Promise<void>) | undefined {
    const [, name = "", argument = ""] = /^\/(\S+)\s*(.*)$/s.exec(text.trim()) ?? [];
    const command = this.named(name);
    return command && (() => command.run(argument));
  }

  private named(name: string): OwnCommand | undefined {
    return this.own.find((command) => command.name === name);
  }
}
