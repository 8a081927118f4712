/**
 * Keeps the process's own HTTP dispatcher when pi is imported.
 *
 * pi imports undici 8, which looks for a dispatcher under its own symbol. If it finds none, it installs a default under
 * that symbol and under the older one that Node's `fetch` reads. That would replace a host's proxy agent.
 */

const NODES_DISPATCHER = Symbol.for("undici.globalDispatcher.1");

export async function keepingDispatcher<Module>(importPi: () => Promise<Module>): Promise<Module> {
  const before: unknown = Reflect.get(globalThis, NODES_DISPATCHER);
  try {
    return await importPi();
  } finally {
    if (before) Reflect.set(globalThis, NODES_DISPATCHER, before);
  }
}
