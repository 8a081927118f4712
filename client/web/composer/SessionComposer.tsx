import type { JSX } from "react";
import type { Snapshot, ThinkingLevel } from "../../index.ts";
import type { Action } from "../state/actions.ts";
import { usePier, useRights, useSession, useSnapshot } from "../state/context.ts";
import { attempt, isWithdrawal } from "../state/toasts.ts";
import { useOnce } from "../ui/Button.tsx";
import { ModelSelect, modelName } from "../ui/ModelSelect.tsx";
import { dollars, tokens } from "../util/format.ts";
import { Composer } from "./Composer.tsx";
import { Draft } from "./draft.ts";
import { type Message, prepare, type Timing } from "./sending.ts";

export function SessionComposer({ actions }: { actions: Action[] }): JSX.Element {
  const pier = usePier();
  const session = useSession();
  const { run, model, thinkingLevel, hold } = useSnapshot();
  const { ownsHost, configures } = useRights();
  const draft = Draft.of(session.id);
  const choosesModel = configures && hold?.reachable !== false;
  const [, prepareOnce] = useOnce();

  const onSend = async (message: Message, timing: Timing): Promise<void> => {
    const send = await prepare(message, { pier, session, ownsHost, timing, actions });
    // While the page waited or asked, the text may have been deleted, or sent from another tab.
    if (!send || !draft.get().text.startsWith(message.text)) return;
    // From here the outbox holds the message and shows it as pending. A refused message returns to the prompt box.
    const sending = send().catch((refusal: unknown) => {
      if (refusal !== pier.error && !isWithdrawal(refusal)) draft.takeBack(message);
      throw refusal;
    });
    draft.remove(message);
    attempt(sending);
  };
  return (
    <Composer
      draft={draft}
      session={session}
      actions={actions}
      running={run !== null}
      onSend={(...what) => prepareOnce(() => onSend(...what))}
    >
      {choosesModel && <SessionModelSelect />}
      {choosesModel && model && model.thinkingLevels.length > 1 && (
        <select
          className="quiet"
          aria-label="Thinking"
          value={thinkingLevel}
          onChange={({ target }) => attempt(session.setThinkingLevel(target.value as ThinkingLevel))}
        >
          {model.thinkingLevels.map((level) => (
            <option key={level} value={level}>
              {level === "off" ? "no" : level} thinking
            </option>
          ))}
        </select>
      )}
      {!choosesModel && <small className="model">{model?.name}</small>}
    </Composer>
  );
}

/** Only somebody who may choose the model may list the models. */
function SessionModelSelect(): JSX.Element {
  const session = useSession();
  const snapshot = useSnapshot();
  return (
    <ModelSelect
      snapshot={snapshot}
      current={snapshot.model}
      onChoose={(chosen) => chosen && attempt(session.setModel(modelName(chosen)))}
    />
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
