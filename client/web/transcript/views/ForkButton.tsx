import { GitFork } from "lucide-react";
import type { JSX } from "react";
import type { Item } from "../../../index.ts";
import { usePier, useRights, useSession } from "../../state/context.ts";
import { Button } from "../../ui/Button.tsx";
import { forkAndOpen } from "../forking.ts";

export function ForkButton({ item }: { item: Item }): JSX.Element | null {
  const pier = usePier();
  const session = useSession();
  if (!useRights().owns) return null;
  return <Button icon={GitFork} label="Fork from here" act={() => forkAndOpen(pier, session, item)} />;
}
