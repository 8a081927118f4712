/** What Node runs before it takes the snapshot. It must load nothing, since some modules cannot be restored. */

// Node drops this from a snapshot, so `child.cjs` puts it back.
globalThis.ConsoleOfSnapshot = console.Console;
