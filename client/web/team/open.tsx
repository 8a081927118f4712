import { openFrom } from "../ui/on-demand.tsx";

export function openTeam(): Promise<void> {
  return openFrom(import("./TeamScreen.tsx"), ({ TeamScreen }) => <TeamScreen />);
}
