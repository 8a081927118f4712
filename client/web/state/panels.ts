/** Which side panels are open. */
import { Signal } from "../util/signal.ts";

/** On a narrow screen the sidebar is a drawer. */
export const drawerOpen = new Signal(false);

export const filesShown = new Signal(false);
