/** Hides Node 22's warning that SQLite is experimental. A user cannot act on it, and it clutters one-line errors. */
export function hideSqliteWarning(): void {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (warning.name === "ExperimentalWarning" && warning.message.includes("SQLite")) return;
    for (const print of printers) print(warning);
  });
}
