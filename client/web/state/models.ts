/** The models that the server offers. */

import type { ListedModel, Pier, Snapshot } from "../../index.ts";
import { remember, Signal, Stored, storageKey, useSignal } from "../util/signal.ts";
import { usePier } from "./context.ts";
import { useLoad } from "./loading.ts";
import { messageOf, toast } from "./toasts.ts";

type Lists = Map<string, Promise<ListedModel[]>>;

/** Each project's list is read once, since the server loads pi's extensions in order to answer. */
const listsByProject = new Signal<Lists>(new Map());

const RECENT = 5;

/** The names of the models that were last chosen in this browser, the newest first. */
export const recentModels = new Stored<string[]>("recent models", []);

export function noteRecentModel(name: string): void {
  recentModels.set([name, ...recentModels.get().filter((other) => other !== name)].slice(0, RECENT));
}

const SCREEN_KEY = storageKey("models screen");

/** It outlasts a reload, since a phone may discard the tab while its owner is on a provider's sign-in page. */
export const modelsScreenOpen = new Signal(sessionStorage.getItem(SCREEN_KEY) !== null);
modelsScreenOpen.subscribe(() => remember(SCREEN_KEY, modelsScreenOpen.get() ? "open" : "", sessionStorage));

/** @param snapshot Adds the models of this session's project. Without it, only the global set-up counts. */
export function useModels(snapshot?: Snapshot): ListedModel[] {
  const pier = usePier();
  const lists = useSignal(listsByProject);
  // A terminal has models of its own.
  const project = snapshot ? `${snapshot.hold?.machine} ${snapshot.trust} ${snapshot.cwd}` : "";
  return useLoad(() => read(pier, lists, project, snapshot?.session), [pier, lists, project]).value ?? [];
}

/** Has every list read again when it is next shown. */
export function forgetModels(): void {
  listsByProject.set(new Map());
}

function read(pier: Pier, lists: Lists, project: string, session: string | undefined): Promise<ListedModel[]> {
  const known = lists.get(project);
  if (known) return known;
  const reading = pier.models({ session }).catch((error: unknown) => {
    lists.delete(project);
    toast(messageOf(error), "error");
    return [];
  });
  lists.set(project, reading);
  return reading;
}
