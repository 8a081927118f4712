/** Ends a process and the rest of its group at once. It does nothing if they have gone. */
export function killGroup(leader: number): void {
  try {
    // Windows has no process groups.
    process.kill(process.platform === "win32" ? leader : -leader, "SIGKILL");
  } catch {}
}
