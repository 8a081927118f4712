import type { JSX } from "react";
import type { Snapshot, ThinkingLevel } from "../../index.ts";
import type { Action } from "../session/actions.tsx";
import { usePier, useRights, useSession, useSnapshot } from "../state/context.ts";
import { dollars, tokens } from "../state/format.ts";
import { attempt } from "../state/toasts.ts";
import { ModelSelect, modelName } from "../ui/ModelSelect.tsx";
import { Composer } from "./Composer.tsx";
import { Draft } from "./draft.ts";
import { type Message, send, type Timing } from "./sending.ts";

export function SessionComposer({ actions }: { actions: Action[] }): JSX.Element {
  const pier = usePier();
  const session = useSession();
  const { run, model, thinkingLevel } = useSnapshot();
  const { owns } = useRights();
  const draft = Draft.of(session.id);

  // From here the outbox has it, and shows it as pending. It comes back to the box if it is refused.
  const onSend = async (message: Message, timing: Timing): Promise<void> => {
    const sending = send(session, message, timing, actions);
    draft.change({ text: "", images: [] });
    await sending.catch((refusal: unknown) => {
      if (refusal !== pier.error) draft.takeBack(message);
      throw refusal;
    });
  };

  return (
    <Composer
      draft={draft}
      session={session}
      actions={actions}
      running={run !== null}
      onSend={(...what) => attempt(onSend(...what))}
    >
      {owns && (
        <ModelSelect current={model} onChoose={(chosen) => chosen && attempt(session.setModel(modelName(chosen)))} />
      )}
      {owns && model && model.thinkingLevels.length > 1 && (
        <select
          className="quiet"
          aria-label="Thinking"
          value={thinkingLevel}
          onChange={({ target }) => attempt(session.setThinkingLevel(target.value as ThinkingLevel))}
        >
          {model.thinkingLevels.map((level) => (
            <option key={level} value={level}>
              Thinking {level}
            </option>
          ))}
        </select>
      )}
      {!owns && <small className="model">{model?.name}</small>}
    </Composer>
  );
}

export function Meter({ snapshot: { usage, contextTokens, model, spendingCap } }: { snapshot: Snapshot }): JSX.Element {
  const share = contextTokens && model?.contextWindow ? contextTokens / model.contextWindow : undefined;
  const context =
    share === undefined ? contextTokens && `${tokens(contextTokens)} tokens` : `${Math.ceil(share * 100)}% of context`;
  const cap = spendingCap === null ? "" : ` of ${dollars(spendingCap)}`;
  const details = [
    `Context: ${tokens(contextTokens ?? 0)} of ${tokens(model?.contextWindow ?? 0)} tokens`,
    `In ${tokens(usage.input)}, out ${tokens(usage.output)}`,
    `Cache read ${tokens(usage.cacheRead)}, written ${tokens(usage.cacheWrite)}`,
  ];
  return (
    <small className="meter" title={details.join("\n")}>
      {[context, (usage.cost > 0 || cap) && dollars(usage.cost) + cap].filter(Boolean).join(" · ")}
    </small>
  );
}
