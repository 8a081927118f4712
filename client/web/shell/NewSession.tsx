import { Folder } from "lucide-react";
import { type JSX, useEffect, useState } from "react";
import type { Model, Pier } from "../../index.ts";
import { Composer } from "../composer/Composer.tsx";
import { Draft } from "../composer/draft.ts";
import { type Message, refuseBuiltIn, send } from "../composer/sending.ts";
import { useTitle } from "../state/attention.ts";
import { usePier, useRights } from "../state/context.ts";
import { baseName } from "../state/format.ts";
import { useLoad } from "../state/loading.ts";
import { openOverlay } from "../state/overlay.ts";
import { linkTo, useRoute } from "../state/route.ts";
import { Signal, useSignal } from "../state/signal.ts";
import { attempt } from "../state/toasts.ts";
import { DirectoryPicker } from "../ui/DirectoryPicker.tsx";
import { ModelSelect, modelName, useModels } from "../ui/ModelSelect.tsx";
import { useSessionList } from "./SessionLists.tsx";
import { TopBar } from "./TopBar.tsx";

const creating = new Signal(false);

export function NewSession(): JSX.Element {
  const pier = usePier();
  const { owns } = useRights();
  const [chosen, choose] = useState<string>();
  const [model, setModel] = useState<Model | null>(null);
  const workspace = useLoad(() => pier.browse(), [pier]).value?.directories[0];
  const cwd = chosen ?? workspace;
  const demo = useModels()[0]?.provider === "demo";
  const newest = useSessionList()[0]?.id;
  const { fresh } = useRoute();
  const busy = useSignal(creating);
  const draft = Draft.of("");
  useTitle("Pier");

  // Every tab that is opened from the bare link lands on the same session, unless somebody has begun to type in it.
  useEffect(() => {
    if (!fresh && newest && !draft.get().text && !creating.get()) location.replace(linkTo(newest));
  }, [fresh, newest, draft]);

  const onSend = (message: Message): void => {
    if (!busy) attempt(begin(pier, { cwd, model: model ? modelName(model) : undefined }, message));
  };
  return (
    <main>
      <TopBar title="New session" />
      <div className="welcome">
        <h2>Start a session</h2>
        <p>
          The agent works on the server, so it goes on when you close this tab. Open the session on another device, or
          share it, and everyone sees the same thing.
        </p>
        {demo && (
          <p className="callout">
            <span>
              <b>No model is set up, so a scripted demo answers.</b> It runs one real tool, and cannot read what you
              ask. For a real model, run <code>pi</code> on the server and sign in, or set a provider's key there, and
              reload.
            </span>
          </p>
        )}
        {owns && (
          <Composer draft={draft} onSend={onSend}>
            <button
              type="button"
              className="quiet"
              title={cwd}
              aria-label={`Directory: ${baseName(cwd ?? "")}`}
              onClick={() => openOverlay(<DirectoryPicker start={cwd} onChoose={choose} />)}
            >
              <Folder size={15} /> <span className="subject">{baseName(cwd ?? "")}</span>
            </button>
            <ModelSelect current={model} onChoose={setModel} offerDefault />
          </Composer>
        )}
        <small role="status">
          {busy ? "Starting the session…" : "In a session, type / for commands, @ for files and ! for the shell."}
        </small>
      </div>
    </main>
  );
}

/** The draft is kept until the session exists, and from then on the outbox has the prompt. */
async function begin(
  pier: Pier,
  options: { cwd: string | undefined; model: string | undefined },
  message: Message,
): Promise<void> {
  refuseBuiltIn(message.text);
  creating.set(true);
  const session = await pier.create(options).finally(() => creating.set(false));
  location.assign(linkTo(session.id));
  const sending = send(session, message, "queue", []);
  // Whatever was typed while the session was being made goes along to its box.
  const { text, images } = Draft.of("").get();
  const typedSince = text.startsWith(message.text) ? text.slice(message.text.length).trimStart() : text;
  Draft.of(session.id).change({ text: typedSince, images: images.filter((image) => !message.images.includes(image)) });
  Draft.of("").change({ text: "", images: [] });
  try {
    await sending;
  } catch (refusal) {
    Draft.of(session.id).takeBack(message);
    throw refusal;
  } finally {
    session.detach();
  }
}
