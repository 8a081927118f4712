/** An admin's screen for people, usage and the audit log. A member gets only their own usage. */

import { type JSX, useState } from "react";
import { useRights, useStatus } from "../state/context.ts";
import { OfflineNote } from "../ui/Ask.tsx";
import { Modal } from "../ui/Modal.tsx";
import { AuditLog } from "./AuditLog.tsx";
import { People } from "./People.tsx";
import { Usage } from "./Usage.tsx";
import "./team.css";

const PARTS = { People, Usage, "Audit log": AuditLog };
type Part = keyof typeof PARTS;

export function TeamScreen(): JSX.Element {
  const { admin } = useRights();
  const [chosen, setChosen] = useState<Part>("People");
  const offline = useStatus() !== "live";
  const Shown = admin ? PARTS[chosen] : Usage;
  return (
    <Modal title={admin ? "Team" : "Your usage"}>
      <div className="stack team">
        {admin && (
          <nav aria-label="Parts of the Team screen">
            {(Object.keys(PARTS) as Part[]).map((part) => (
              <button key={part} type="button" aria-pressed={part === chosen} onClick={() => setChosen(part)}>
                {part}
              </button>
            ))}
          </nav>
        )}
        {offline && <OfflineNote sent={false} />}
        <Shown />
      </div>
    </Modal>
  );
}
