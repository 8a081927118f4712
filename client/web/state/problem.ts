import { Signal } from "../util/signal.ts";

/** Why the last attempt to connect failed. Set only if the server answers but the page still cannot connect. */
export const connectionProblem = new Signal<string | undefined>(undefined);
