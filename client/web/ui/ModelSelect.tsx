/** The button that shows a model, and the list from which another is chosen. */

import { ChevronDown } from "lucide-react";
import { type JSX, useEffect, useState } from "react";
import type { ListedModel, Model, Snapshot } from "../../index.ts";
import { useRights } from "../state/context.ts";
import { forgetModels, modelsScreenOpen, noteRecentModel, recentModels, useModels } from "../state/models.ts";
import { closeOverlay, openOverlay } from "../state/overlay.ts";
import { useSignal } from "../util/signal.ts";
import { TOUCH } from "../util/viewport.ts";
import { Modal } from "./Modal.tsx";
import { type Option, usePicker } from "./Options.tsx";

interface Props {
  /** The session whose project's models are offered too. */
  snapshot?: Snapshot;
  /** Null leaves the choice to the server. */
  current: Model | null;
  onChoose(model: Model | null): void;
  /** The name of the option that chooses null. Without it, there is no such option. */
  noChoice?: string;
  label?: string;
}

/** One provider alone can have hundreds of models. The rest are found by searching. */
const SHOWN = 100;

export function modelName({ provider, id }: Model): string {
  return `${provider}/${id}`;
}

export function ModelSelect(props: Props): JSX.Element {
  const { snapshot, current, noChoice = "Default model", label = "Model" } = props;
  const models = useModels(snapshot);
  const shown = current?.name ?? noChoice;
  return (
    <button
      type="button"
      className="quiet model-select"
      aria-label={`${label}: ${shown}`}
      aria-haspopup="dialog"
      title={current ? modelName(current) : undefined}
      onClick={() => openOverlay(<ModelPicker {...props} known={models} />)}
    >
      <span className="subject">{shown}</span> <ChevronDown size={14} />
    </button>
  );
}

/** @param props.known What is shown while the list is read again, since another tab or pi itself may have changed it. */
function ModelPicker({ snapshot, current, onChoose, noChoice, known }: Props & { known: ListedModel[] }): JSX.Element {
  const [query, setQuery] = useState("");
  const { admin } = useRights();
  const recent = useSignal(recentModels);
  const isAboveModelsScreen = useSignal(modelsScreenOpen);
  const fresh = useModels(snapshot);
  useEffect(forgetModels, []);

  const choose = (model: Model | null): void => {
    closeOverlay();
    if (model) noteRecentModel(modelName(model));
    onChoose(model);
  };
  const toOption = (model: ListedModel): Option => {
    const key = modelName(model);
    const marks = [
      current && key === modelName(current) ? "current" : recent.includes(key) && "recent",
      model.outOfScope && "not enabled in pi",
    ];
    const hint = [model.provider, ...marks].filter(Boolean).join(" · ");
    return { key, label: model.name, hint, choose: () => choose(model) };
  };
  const found = search(inOrder(fresh.length > 0 ? fresh : known, current, recent), query);
  const none = noChoice && !query.trim() ? [{ key: "", label: noChoice, choose: () => choose(null) }] : [];
  const picker = usePicker("Models", [...none, ...found.slice(0, SHOWN).map(toOption)]);
  const setUp = (): void => {
    closeOverlay();
    modelsScreenOpen.set(true);
  };

  return (
    <Modal title="Choose a model" className="palette">
      {/* On a phone this takes the first focus in place of the field, since the keyboard would cover the list. */}
      <div tabIndex={-1} className="model-search" data-autofocus={TOUCH.matches || undefined}>
        <input
          role="combobox"
          aria-expanded={picker.list !== null}
          aria-label="Search the models"
          placeholder="Search the models"
          maxLength={200}
          value={query}
          data-autofocus
          {...picker.aria}
          onChange={({ target }) => setQuery(target.value)}
          onKeyDown={picker.onKeyDown}
        />
      </div>
      {picker.list ?? <p className="notice">No model matches.</p>}
      {found.length > SHOWN && <p className="notice">Search to see the other {found.length - SHOWN}.</p>}
      {admin && !snapshot?.hold && !isAboveModelsScreen && (
        <button type="button" className="more" onClick={setUp}>
          Set up models…
        </button>
      )}
    </Modal>
  );
}

/** The current model, then the recent ones, and then the rest in the server's order. */
function inOrder(models: ListedModel[], current: Model | null, recent: string[]): ListedModel[] {
  const first = current ? [modelName(current), ...recent] : recent;
  const placeOf = (model: ListedModel): number => {
    const place = first.indexOf(modelName(model));
    return place === -1 ? first.length : place;
  };
  return [...models].sort((a, b) => placeOf(a) - placeOf(b));
}

/** Every word must be in the model's name, its id or its provider's, in any order. */
function search(models: ListedModel[], query: string): ListedModel[] {
  const words = query.toLowerCase().split(/\s+/);
  return models.filter((model) => {
    const text = `${model.name} ${modelName(model)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
