import type { JSX } from "react";
import type { ListedModel, Model } from "../../index.ts";
import { groupBy } from "../util/group.ts";

interface Props {
  models: ListedModel[];
  /** Null leaves the choice to the server. */
  current: Model | null;
  onChoose(model: Model | null): void;
  offerDefault?: boolean;
}

export function modelName({ provider, id }: Model): string {
  return `${provider}/${id}`;
}

/** The models outside pi's `enabledModels` come last, in groups of their own. */
export function ModelSelect({ models: known, current, onChoose, offerDefault }: Props): JSX.Element {
  const value = current ? modelName(current) : "";
  const listed = !current || known.some((model) => modelName(model) === value);
  const models: ListedModel[] = listed ? known : [current, ...known];
  const isOther = (model: ListedModel): boolean => model.outOfScope === true && modelName(model) !== value;
  const groups = [
    ...groupBy(
      models.filter((model) => !isOther(model)),
      ({ provider }) => provider,
    ),
    ...groupBy(models.filter(isOther), ({ provider }) => `Other models: ${provider}`),
  ];
  return (
    <select
      className="quiet"
      aria-label="Model"
      value={value}
      onChange={({ target }) => onChoose(models.find((model) => modelName(model) === target.value) ?? null)}
    >
      {(offerDefault || !current) && <option value="">Default model</option>}
      {groups.map(([label, group]) => (
        <optgroup key={label} label={label}>
          {group.map((model) => (
            <option key={model.id} value={modelName(model)}>
              {model.name}
            </option>
          ))}
        </optgroup>
      ))}
    </select>
  );
}
