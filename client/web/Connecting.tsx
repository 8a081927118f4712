import type { JSX } from "react";
import { connectionProblem } from "./state/problem.ts";
import { useSignal } from "./util/signal.ts";

export function Connecting(): JSX.Element {
  const problem = useSignal(connectionProblem);
  return (
    <main className="splash">
      <p role="status">Connecting to the server…</p>
      {problem && <p role="alert">{problem}</p>}
    </main>
  );
}
