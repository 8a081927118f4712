/** Reads and waits for what a client shows. */

/** Resolves once `holds` is true of a session's view, or of a client. */
export function until(source, holds) {
  return new Promise((resolve, reject) => {
    const check = () => {
      const subject = source.view ?? source;
      if (holds(subject)) resolve(subject);
      else if (source.error) reject(source.error);
      else return;
      unsubscribe();
    };
    const unsubscribe = source.subscribe(check);
    check();
  });
}

export function textOf(item) {
  return item.content.flatMap((block) => (block.type === "text" ? block.text : [])).join("");
}

export function liveText(view) {
  return view.live.map(textOf).join("");
}

/** The finished items, one line each, such as "user: hello". */
export function lines({ view }) {
  return view.items.map((item) => `${item.kind}: ${item.code ?? textOf(item).trim()}`);
}

/** Sends a prompt and waits for its run to end. */
export async function ask(session, text, options) {
  await session.prompt(text, options);
  await session.settled();
}

export async function loadAll(session) {
  while (await session.loadOlder());
}

/** Resolves with the first open dialog, once there is one. */
export async function nextDialog(session) {
  return (await until(session, (view) => view.dialogs.length > 0)).dialogs[0];
}
