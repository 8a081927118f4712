import type { JSX } from "react";
import type { Session } from "../../index.ts";
import { Ask } from "../ui/Ask.tsx";

export function SafetySettings({ session }: { session: Session }): JSX.Element {
  const { approvals, allowedTools, spendingCap } = session.snapshot;
  const save = async (form: FormData): Promise<void> => {
    const mode = form.has("ask") ? "ask" : "off";
    const cap = form.get("cap") ? Number(form.get("cap")) : null;
    if (mode !== approvals || form.has("forget")) await session.setApprovals(mode);
    if (cap !== spendingCap) await session.setSpendingCap(cap);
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
    </Ask>
  );
}
