import { Signal } from "../util/signal.ts";

export interface Action {
  label: string;
  /** The action's name as a slash command, the same as in pi. */
  slash?: string;
  /** @param rest What followed the slash command. */
  run(rest?: string): unknown;
}

/** The actions of the open session. */
export const sessionActions = new Signal<Action[]>([]);
