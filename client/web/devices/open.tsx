import { openFrom } from "../ui/on-demand.tsx";

export function openDevices(): Promise<void> {
  return openFrom(import("./Devices.tsx"), ({ Devices }) => <Devices />);
}
