/** A session that an editor has open: keeps the editor up to date, and takes its prompts. */

import type * as acp from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import type { Pier, Session } from "../../index.ts";
import { Commands } from "./commands.ts";
import { toPrompt } from "./content.ts";
import { Dialogs } from "./dialogs.ts";
import type { Editor } from "./editor.ts";
import { Settings } from "./settings.ts";
import { StatusReports } from "./status.ts";
import { ToolCalls } from "./tool-calls.ts";
import { Transcript } from "./transcript.ts";
import { Turns } from "./turns.ts";

export class OpenSession {
  private readonly turns: Turns;
  private readonly transcript: Transcript;
  private readonly dialogs: Dialogs;
  private readonly settings: Settings;
  private readonly commands: Commands;
  private readonly status: StatusReports;
  private readonly subscriptions: (() => void)[] = [];
  private detached = false;
  /** The newest pass of `sendChanges`, and whether it has yet to start. */
  private pass: Promise<void> = Promise.resolve();
  private passWaiting = false;

  constructor(
    pier: Pier,
    private readonly session: Session,
    private readonly editor: Editor,
  ) {
    const calls = new ToolCalls(session, editor);
    this.turns = new Turns(session, () => this.catchUp());
    this.transcript = new Transcript(session, editor, calls, this.turns);
    this.dialogs = new Dialogs(session, editor, calls, this.turns);
    this.settings = new Settings(pier, session, editor);
    this.commands = new Commands(session, editor);
    this.status = new StatusReports(session, editor);
  }

  /** Does what has to precede the response that opens the session. Resolves with the session's settings. */
  async prepare(withHistory: boolean): Promise<acp.SessionConfigOption[]> {
    await this.settings.loadModels();
    if (withHistory) await this.transcript.send(await this.transcript.readyView());
    else await this.transcript.skipHistory();
    return this.settings.report();
  }

  /** Sends every change from now on. */
  follow(): void {
    if (this.detached) return;
    const sendSoon = (): void => void this.catchUp();
    this.subscriptions.push(this.session.subscribe(sendSoon), this.status.follow());
    void this.commands.announce();
    sendSoon();
  }

  async prompt(blocks: acp.ContentBlock[], signal: AbortSignal): Promise<acp.PromptResponse> {
    const stopReason = await this.turns.take(signal, async (turn) => {
      const prompt = await toPrompt(blocks);
      const command = this.commands.find(prompt);
      if (!command) return turn.prompt(prompt);
      return turn.command(command);
    });
    return { stopReason };
  }

  async configure({ configId, value }: acp.SetSessionConfigOptionRequest): Promise<acp.SetSessionConfigOptionResponse> {
    await this.settings.change(configId, String(value));
    return { configOptions: this.settings.report() };
  }

  cancel(): void {
    void this.turns.cancel();
  }

  /** Stops the editor's own work, as ACP requires of closing, and then detaches. */
  async close(): Promise<void> {
    const stopped = this.turns.cancel();
    if (this.session.view.confirmed) await stopped;
    void stopped.then(() => this.detach());
  }

  /** Leaves any run going. */
  detach(): void {
    this.detached = true;
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.dialogs.withdrawAll();
    this.session.detach();
  }

  /** Resolves once the editor has all that the view now shows. Changes that come during a pass share the next one. */
  private catchUp(): Promise<void> {
    if (this.passWaiting) return this.pass;
    this.passWaiting = true;
    this.pass = this.pass.then(async () => {
      this.passWaiting = false;
      try {
        await this.sendChanges();
      } catch (error) {
        if (!this.session.error) this.editor.tell("error", `Part of the session cannot be shown. ${messageOf(error)}`);
      }
    });
    return this.pass;
  }

  private async sendChanges(): Promise<void> {
    if (this.session.error) return this.dialogs.withdrawAll();
    const view = await this.transcript.readyView();
    await this.transcript.send(view);
    // After the transcript, since an approval refers to a tool call that the editor must already have.
    if (this.session.role !== "viewer") this.dialogs.show(view.dialogs);
    this.settings.sendIfChanged();
    await this.editor.written;
  }
}
