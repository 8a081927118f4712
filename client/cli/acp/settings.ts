/** The model, the thinking level and approvals, as ACP's configuration options. Only the owner can change them. */

import type { SessionConfigOption, SessionConfigSelectOption } from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import type { Model, Pier, Session } from "../../index.ts";
import { warn } from "../terminal.ts";
import type { Editor } from "./editor.ts";
import { invalid } from "./errors.ts";

const APPROVALS = [
  { value: "ask", name: "Ask first", description: "Tools that change things wait for a person" },
  { value: "off", name: "Do not ask", description: "Every tool runs at once" },
] as const;

export class Settings {
  private models: Model[] = [];
  /** The values that the editor was last given. */
  private reported = "";

  constructor(
    private readonly pier: Pier,
    private readonly session: Session,
    private readonly editor: Editor,
  ) {}

  /** A session can still be read if its models cannot be listed. */
  async loadModels(): Promise<void> {
    if (this.session.role !== "owner") return;
    try {
      this.models = await this.pier.models({ session: this.session.id });
    } catch (error) {
      warn(`could not list the models: ${messageOf(error)}`);
    }
  }

  /** Returns the options, which the caller must pass on to the editor. */
  report(): SessionConfigOption[] {
    this.reported = this.values();
    if (this.session.role !== "owner") return [];
    const { model, thinkingLevel, approvals } = this.session.snapshot;
    const options: SessionConfigOption[] = [];
    if (model) {
      const listed = this.models.some((other) => nameOf(other) === nameOf(model));
      const choices = (listed ? this.models : [model, ...this.models]).map(toChoice);
      options.push(select("model", "Model", "model", nameOf(model), choices));
    }
    if (model && model.thinkingLevels.length > 1) {
      const choices = model.thinkingLevels.map((level) => ({ value: level, name: level }));
      options.push(select("thinking", "Thinking", "thought_level", thinkingLevel, choices));
    }
    options.push(select("approvals", "Approvals", "mode", approvals, [...APPROVALS]));
    return options;
  }

  sendIfChanged(): void {
    if (this.values() === this.reported) return;
    this.editor.update({ sessionUpdate: "config_option_update", configOptions: this.report() });
  }

  change(id: string, value: string): Promise<void> {
    const { session } = this;
    switch (id) {
      case "model":
        return session.setModel(value);
      case "thinking":
        return session.setThinkingLevel(choiceOf(value, session.snapshot.model?.thinkingLevels ?? []));
      case "approvals":
        return session.setApprovals(choiceOf(value, ["ask", "off"]));
      default:
        throw invalid(`There is no option "${id}". Give one of: model, thinking, approvals.`);
    }
  }

  private values(): string {
    const { model, thinkingLevel, approvals } = this.session.snapshot;
    return `${model && nameOf(model)} ${thinkingLevel} ${approvals}`;
  }
}

function nameOf({ provider, id }: Model): string {
  return `${provider}/${id}`;
}

function toChoice(model: Model): SessionConfigSelectOption {
  return { value: nameOf(model), name: `${model.name} (${model.provider})` };
}

function select(
  id: string,
  name: string,
  category: string,
  currentValue: string,
  options: SessionConfigSelectOption[],
): SessionConfigOption {
  return { type: "select", id, name, category, currentValue, options };
}

function choiceOf<Choice extends string>(value: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((candidate) => candidate === value);
  if (choice === undefined) throw invalid(`"${value}" is not a choice here. Give one of: ${choices.join(", ")}.`);
  return choice;
}
