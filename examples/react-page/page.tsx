/** A page that lists a server's sessions, shows one, and prompts it. Open it with `#url=…&token=…`. */

import type { Item, LiveItem, Pier, Session } from "pi-pier/client";
import { usePier, useSession, useSessionList, useStatus, useView } from "pi-pier/react";
import { type JSX, StrictMode, useActionState, useState } from "react";
import { createRoot } from "react-dom/client";

const fragment = new URLSearchParams(location.hash.slice(1));

function Page(): JSX.Element {
  const { pier, error } = usePier({
    url: fragment.get("url") ?? "http://127.0.0.1:4141",
    token: fragment.get("token") ?? "",
  });
  if (error) return <p role="alert">{error.message}</p>;
  return pier ? <Sessions pier={pier} /> : <p>Connecting…</p>;
}

function Sessions({ pier }: { pier: Pier }): JSX.Element {
  const status = useStatus(pier);
  const { sessions } = useSessionList(pier);
  const [chosen, choose] = useState<string>();
  const { session, error } = useSession(pier, chosen);

  async function create(): Promise<void> {
    const created = await pier.create();
    choose(created.id);
    // `useSession` attaches the session for itself.
    created.detach();
  }

  return (
    <main>
      <p role="status">{status}</p>
      <button type="button" onClick={create}>
        New session
      </button>
      {sessions.map(({ id, name, preview }) => (
        <button type="button" key={id} onClick={() => choose(id)}>
          {name ?? preview ?? "Untitled"}
        </button>
      ))}
      {error ? <p role="alert">{error.message}</p> : session && <Conversation session={session} />}
    </main>
  );
}

function Conversation({ session }: { session: Session }): JSX.Element {
  const { items, live } = useView(session, { throttleMs: 50 });
  const [refusal, send] = useActionState(async (_: string, form: FormData) => {
    try {
      await session.followUp(String(form.get("prompt")));
      return "";
    } catch (error) {
      return (error as Error).message;
    }
  }, "");

  // One list with shared keys, so that a live item keeps its element when it finishes.
  const rows = [
    ...items.map((item) => <Row key={item.replaces ?? item.id} item={item} />),
    ...live.map((item) => <Row key={item.id} item={item} />),
  ];
  return (
    <form action={send}>
      <ol>{rows}</ol>
      <input name="prompt" aria-label="Prompt" />
      {refusal && <p role="alert">{refusal}</p>}
    </form>
  );
}

function Row({ item }: { item: Item | LiveItem }): JSX.Element {
  const parts = item.content.flatMap((block) => {
    if (block.type === "text") return block.text;
    return block.type === "toolCall" ? `${block.name} ${block.text}` : [];
  });
  if ("error" in item && item.error) parts.push(item.error);
  return <li style={{ whiteSpace: "pre-wrap" }}>{`${item.kind}: ${parts.join("\n")}`}</li>;
}

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <Page />
  </StrictMode>,
);
