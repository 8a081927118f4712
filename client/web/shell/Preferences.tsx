import { type JSX, useState } from "react";
import { CAN_NOTIFY } from "../state/attention.ts";
import { usePier, useRights } from "../state/context.ts";
import { displayName, notifying, pushing, pushingText, type Theme, theme } from "../state/preferences.ts";
import { askPermission, CAN_PUSH } from "../state/push.ts";
import { signOutHere } from "../state/signing-out.ts";
import { openTeam } from "../team/open.tsx";
import { Ask } from "../ui/Ask.tsx";
import { Button } from "../ui/Button.tsx";
import { WorkspacesButton } from "../ui/workspaces/opening.tsx";

export function Preferences(): JSX.Element {
  const pier = usePier();
  const { user } = pier.access;
  const { admin } = useRights();
  const [wantsPush, setWantsPush] = useState(pushing.get());
  const save = async (form: FormData): Promise<void> => {
    if (!user) displayName.set(String(form.get("name")).trim());
    theme.set(form.get("theme") as Theme);
    const isWanted = wantsPush || form.has("notify");
    const isAllowed = isWanted && (await askPermission());
    notifying.set(isAllowed && !wantsPush);
    pushingText.set(form.has("quote"));
    pushing.set(isAllowed && wantsPush);
    if (isWanted && !isAllowed) throw new Error("The browser blocks notifications from this site.");
  };
  return (
    <Ask title="Preferences" verb="Save" local onSubmit={save}>
      <label>
        Your name, as others see it
        <input
          name="name"
          defaultValue={user?.name ?? displayName.get()}
          readOnly={user !== undefined}
          maxLength={60}
          autoComplete="nickname"
        />
      </label>
      <label>
        Theme
        <select name="theme" defaultValue={theme.get()}>
          <option value="system">As the system</option>
          <option value="light">Light</option>
          <option value="dark">Dark</option>
        </select>
      </label>
      {CAN_PUSH && (
        <label className="check">
          <input type="checkbox" checked={wantsPush} onChange={({ target }) => setWantsPush(target.checked)} />
          Push to this device, even while Pier is closed, when a session waits, fails or finishes
        </label>
      )}
      {CAN_PUSH && wantsPush && (
        <label className="check">
          <input type="checkbox" name="quote" defaultChecked={pushingText.get()} />
          Quote the question or the reply, which can then show on the lock screen
        </label>
      )}
      {!CAN_PUSH && (
        <small>
          {isSecureContext
            ? "This browser has no push notifications. On an iPhone or iPad, add Pier to the Home Screen to get them."
            : "Notifications need an HTTPS address."}
        </small>
      )}
      {CAN_NOTIFY && !wantsPush && (
        <label className="check">
          <input type="checkbox" name="notify" defaultChecked={notifying.get()} />
          Notify me, while this tab is hidden, when a run ends or needs an answer
        </label>
      )}
      <WorkspacesButton />
      {admin && <Button label="Team, usage and audit log" act={openTeam} />}
      <Button className="more" label="Sign out of this browser" act={() => signOutHere(pier)} />
    </Ask>
  );
}
