import type { JSX } from "react";
import { CAN_NOTIFY } from "../state/attention.ts";
import { signOut } from "../state/credentials.ts";
import { displayName, notifying, type Theme, theme } from "../state/preferences.ts";
import { Ask } from "../ui/Ask.tsx";

export function Preferences(): JSX.Element {
  const save = async (form: FormData): Promise<void> => {
    displayName.set(String(form.get("name")).trim());
    theme.set(form.get("theme") as Theme);
    notifying.set(form.has("notify") && (await Notification.requestPermission()) === "granted");
    if (form.has("notify") && !notifying.get()) throw new Error("The browser blocks notifications from this site.");
  };
  return (
    <Ask title="Preferences" verb="Save" local onSubmit={save}>
      <label>
        Your name, as others see it
        <input name="name" defaultValue={displayName.get()} maxLength={60} autoComplete="nickname" />
      </label>
      <label>
        Theme
        <select name="theme" defaultValue={theme.get()}>
          <option value="system">As the system</option>
          <option value="light">Light</option>
          <option value="dark">Dark</option>
        </select>
      </label>
      {CAN_NOTIFY && (
        <label className="check">
          <input type="checkbox" name="notify" defaultChecked={notifying.get()} />
          Notify me, while this tab is hidden, when a run ends or needs an answer
        </label>
      )}
      <button type="button" className="more" onClick={signOut}>
        Sign out of this browser
      </button>
    </Ask>
  );
}
