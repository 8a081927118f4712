import { type JSX, useEffect } from "react";
import { NewSession } from "./session/NewSession.tsx";
import { SessionPage } from "./session/SessionPage.tsx";
import { Palette } from "./shell/Palette.tsx";
import { Sidebar } from "./shell/Sidebar.tsx";
import { notifyWhenHidden } from "./state/attention.ts";
import { followWaiting } from "./state/badge.ts";
import { usePier, useRights } from "./state/context.ts";
import { reportLooking } from "./state/looking.ts";
import { modelsScreenOpen } from "./state/models.ts";
import { closeOverlay, openOverlay, overlay } from "./state/overlay.ts";
import { drawerOpen, reviewSince } from "./state/panels.ts";
import { displayName } from "./state/preferences.ts";
import { followPushPreferences } from "./state/push.ts";
import { linkTo, route, useRoute } from "./state/route.ts";
import { noteFirstVisit } from "./state/seen.ts";
import { attempt } from "./state/toasts.ts";
import { ClickShield } from "./ui/ClickShield.tsx";
import { Confirmation } from "./ui/Confirm.tsx";
import { onDemand } from "./ui/on-demand.tsx";
import { Toasts } from "./ui/Toasts.tsx";
import { WorkspacesDialog } from "./ui/workspaces/opening.tsx";
import { useSignal } from "./util/signal.ts";

const ModelsScreen = onDemand(async () => (await import("./models/ModelsScreen.tsx")).ModelsScreen);

export function App(): JSX.Element {
  const pier = usePier();
  const { session = pier.access.session, item } = useRoute();
  const dialog = useSignal(overlay);
  const { admin } = useRights();
  const showsModels = useSignal(modelsScreenOpen) && admin;

  useEffect(() => noteFirstVisit(pier.now()), [pier]);
  useEffect(() => notifyWhenHidden(pier), [pier]);
  useEffect(() => followPushPreferences(pier), [pier]);
  useEffect(() => followWaiting(pier), [pier]);
  useEffect(() => (session ? reportLooking(pier, session) : undefined), [pier, session]);
  useEffect(() => displayName.subscribe(() => attempt(pier.setName(displayName.get()))), [pier]);
  useEffect(() => route.subscribe(closeOverlay), []);
  useEffect(() => route.subscribe(() => drawerOpen.set(false)), []);
  useEffect(() => route.subscribe(() => reviewSince.set(undefined)), []);
  useEffect(() => {
    if (session && !location.hash) history.replaceState(null, "", linkTo(session));
  }, [session]);
  useEffect(() => {
    addEventListener("keydown", openPaletteOnShortcut);
    return () => removeEventListener("keydown", openPaletteOnShortcut);
  }, []);

  return (
    <div className="app">
      {pier.access.role === "owner" && <Sidebar current={session} />}
      {session ? <SessionPage key={session} id={session} item={item} /> : <NewSession />}
      {showsModels && <ModelsScreen />}
      {dialog}
      <WorkspacesDialog />
      <Confirmation />
      <Toasts />
      <ClickShield />
    </div>
  );
}

function openPaletteOnShortcut(event: KeyboardEvent): void {
  if (event.key?.toLowerCase() !== "k" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  openOverlay(<Palette />);
}
