import { useState } from "react";
import { usePoll } from "../state/loading.ts";

/** The server does not announce what other tabs and admins change. */
const POLL_MS = 5000;

/** Returns an input for `useLoad`, and a function that awaits a change and then has the data read again. */
export function useRereading(): [changes: number, after: <Value>(change: Promise<Value>) => Promise<Value>] {
  const [made, setMade] = useState(0);
  return [made + usePoll(POLL_MS), (change) => change.finally(() => setMade((before) => before + 1))];
}
