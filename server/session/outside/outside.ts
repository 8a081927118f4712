/** What the rest of the server can do for a pi outside Pier: one in a terminal, or one that only writes a file. */

import type { Params, Result } from "../../../protocol/commands.ts";
import type { SlashCommand } from "../../../protocol/finding.ts";
import { type HolderAction, HolderCommands, type HolderEntry, HolderModels } from "../../../protocol/holding.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { Model } from "../../../protocol/snapshot.ts";
import { newId } from "../../common/ids.ts";
import type { StoredHold } from "../../common/state.ts";
import { checked } from "../../common/validate.ts";
import type { Command, Keyed, Receipts } from "../../store/receipts.ts";
import type { Admission } from "../commands/admission.ts";
import { assertMayDrive } from "../commands/hold-rights.ts";
import type { Parts } from "../commands/parts.ts";
import { addFromFile, chooseBranch } from "./entries.ts";
import { beginHold, release, takeOver } from "./hold.ts";
import { poll, report, takePrompt } from "./reports.ts";

export class Outside {
  constructor(
    private readonly parts: Parts,
    private readonly admission: Admission,
    private readonly receipts: Receipts,
  ) {}

  /** The hold's id is the command's key, so a request that comes again after a takeover does not undo the takeover. */
  async hold(hold: StoredHold): Promise<Result<"hold">> {
    const command = { key: `hold ${hold.id}`, content: "hold" };
    const outcome = await this.admission.once(command, async (admitted) => (await beginHold(admitted, hold)) ?? "");
    const { state, approvals } = this.parts.stored;
    return { waitsFor: outcome === "run" || outcome === "terminal" ? outcome : null, head: state.head, approvals };
  }

  report(given: Params<"report">): Promise<boolean> {
    this.admission.assertOpen();
    return report(this.parts, given);
  }

  poll(holder: string): ReturnType<typeof poll> {
    this.admission.assertOpen();
    return poll(this.parts, holder);
  }

  takePrompt(holder: string, id: string): ReturnType<typeof takePrompt> {
    this.admission.assertOpen();
    return takePrompt(this.parts, holder, id);
  }

  release(holder: string): Promise<void> {
    return this.admission.run((admitted) => release(admitted, holder));
  }

  takeOver(command: Command): Promise<void> {
    return this.admission.change(command, (admitted) => takeOver(admitted, command.by));
  }

  addFromFile(lines: HolderEntry[], after: string | null): Promise<void> {
    return this.admission.run((admitted) => addFromFile(admitted, lines, after));
  }

  chooseBranch(command: Keyed, branch: Params<"chooseBranch">["branch"]): Promise<void> {
    return this.admission.change(command, (admitted) => chooseBranch(admitted, branch));
  }

  /**
   * Has the terminal carry a command out, and resolves with the request's id. That id comes from the command's key, so
   * the terminal knows a repeat even if the server stopped before it could store the receipt.
   */
  forward(command: Keyed & { by?: Actor }, action: HolderAction): Promise<string> {
    const { id: session, stored, holder } = this.parts;
    const { key, by } = command;
    return this.receipts.once(session, command, async (receiptFor) => {
      this.admission.assertOpen();
      if (by) assertMayDrive(stored.state.hold, by);
      const id = key ?? newId();
      await holder.ask({ id, action, by });
      const receipt = receiptFor(id);
      await stored.commit(() => receipt && { receipt });
      return id;
    });
  }

  async models(): Promise<Model[]> {
    return checked(HolderModels, await this.list("models"), "models");
  }

  async slashCommands(): Promise<SlashCommand[]> {
    return checked(HolderCommands, await this.list("commands"), "commands");
  }

  private async list(type: "models" | "commands"): Promise<unknown> {
    const { json = "[]" } = await this.parts.holder.ask({ id: newId(), action: { type } });
    return JSON.parse(json);
  }
}
