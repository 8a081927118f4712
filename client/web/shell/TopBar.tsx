/** The bar across the top of every page, which always shows the state of the connection. */

import { Menu } from "lucide-react";
import type { JSX, ReactNode } from "react";
import { useKeptAt, useNow, usePier, useStatus } from "../state/context.ts";
import { drawerOpen } from "../state/panels.ts";
import { connectionProblem } from "../state/problem.ts";
import { useRoute } from "../state/route.ts";
import { IconButton } from "../ui/IconButton.tsx";
import { clock, seconds } from "../util/format.ts";
import { useSignal } from "../util/signal.ts";
import { useSessionList } from "./SessionLists.tsx";
import { TokenForm } from "./TokenForm.tsx";

const LABELS = { connecting: "Connecting", live: "Live", reconnecting: "Reconnecting", closed: "Signed out" };

export function TopBar({
  title,
  subtitle,
  children,
}: {
  title: string;
  subtitle?: ReactNode;
  children?: ReactNode;
}): JSX.Element {
  const pier = usePier();
  const status = useStatus();
  const problem = useSignal(connectionProblem);
  const keptAt = useKeptAt();
  const unconfirmed = status === "reconnecting" || (status === "live" && keptAt !== undefined);
  const confirmedAt = keptAt ?? pier.heardAt;
  useNow(unconfirmed);
  return (
    <>
      <header className="bar">
        {pier.access.role === "owner" && <DrawerButton />}
        <hgroup>
          <h1>{title}</h1>
          {subtitle && <p>{subtitle}</p>}
        </hgroup>
        <span className={`status ${status}`} role="status">
          {LABELS[status]}
        </span>
        {children}
      </header>
      {unconfirmed && (
        <p className="banner warning">
          Last confirmed at {clock(confirmedAt)}, {seconds(Date.now() - confirmedAt)} ago. What you send will wait.{" "}
          {problem}
        </p>
      )}
      {status === "closed" && (
        <div className="banner error">
          <span role="alert">{pier.error?.message}</span>
          <TokenForm />
        </div>
      )}
    </>
  );
}

function DrawerButton(): JSX.Element {
  const { session } = useRoute();
  const wanted = useSessionList().some(({ id, waiting }) => waiting && id !== session);
  return (
    <IconButton
      icon={Menu}
      className={`icon narrow-only ${wanted ? "wanted" : ""}`}
      label={wanted ? "Sessions: one is waiting for you" : "Sessions"}
      onClick={() => drawerOpen.set(true)}
    />
  );
}
