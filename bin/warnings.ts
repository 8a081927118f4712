/** Node 22 warns that SQLite is experimental. A user can do nothing about that, and it spoils one-line errors. */
export function hideSqliteWarning(): void {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (warning.name === "ExperimentalWarning" && warning.message.includes("SQLite")) return;
    for (const print of printers) print(warning);
  });
}
