import type { Hold, Session } from "../../index.ts";
import { openOverlay } from "../state/overlay.ts";
import { Ask } from "../ui/Ask.tsx";

export function askToTakeOver(session: Session, { machine }: Hold): void {
  openOverlay(
    <Ask title="Take the session over?" verb="Take over" onSubmit={() => session.takeOver()}>
      <p>The session will run on the server, in the server's own copy of its directory.</p>
      <p>pi on {machine} is not stopped. Whatever it still does is kept, as another branch.</p>
    </Ask>,
  );
}
