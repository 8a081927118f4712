import type { JSX } from "react";
import type { Model, Session } from "../../index.ts";
import { Ask } from "../ui/Ask.tsx";

export function SafetySettings({ session }: { session: Session }): JSX.Element {
  const { approvals, allowedTools, spendingCap, model } = session.snapshot;
  const save = async (form: FormData): Promise<void> => {
    const mode = form.has("ask") ? "ask" : "off";
    const cap = form.get("cap") ? Number(form.get("cap")) : null;
    // Send both commands at once, so that both are in the outbox if the connection is lost or the page is reloaded.
    await Promise.all([
      cap !== spendingCap && session.setSpendingCap(cap),
      (mode !== approvals || form.has("forget")) && session.setApprovals(mode),
    ]);
  };
  return (
    <Ask title="Approvals and spending cap" verb="Save" onSubmit={save}>
      <label className="check">
        <input type="checkbox" name="ask" defaultChecked={approvals === "ask"} />
        Ask before a tool changes anything
      </label>
      {allowedTools.length > 0 && (
        <label className="check">
          <input type="checkbox" name="forget" />
          Ask again for {allowedTools.join(", ")}
        </label>
      )}
      <label>
        Stop once the session has cost, in US dollars
        <input type="number" name="cap" min={0} step="any" placeholder="No cap" defaultValue={spendingCap ?? ""} />
      </label>
      {model?.unpriced && <p className="callout warning">{capWarning(model)}</p>}
    </Ask>
  );
}

export function capWarning({ name }: Model): string {
  return `${name} has no price, so a spending cap will never stop it. Give it a cost in pi's models.json.`;
}
