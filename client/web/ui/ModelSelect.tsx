import type { JSX } from "react";
import type { Model } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { messageOf, toast } from "../state/toasts.ts";

interface Props {
  /** Null leaves the choice to the server. */
  current: Model | null;
  onChoose(model: Model | null): void;
  offerDefault?: boolean;
}

let cached: Promise<Model[]> | undefined;

/** Read once for each page load, since the server loads pi's extensions in order to answer. */
export function useModels(): Model[] {
  const pier = usePier();
  const load = (): Promise<Model[]> => {
    cached ??= pier.models().catch((error: unknown) => {
      cached = undefined;
      toast(messageOf(error), "error");
      return [];
    });
    return cached;
  };
  return useLoad(load, [pier]).value ?? [];
}

export function modelName({ provider, id }: Model): string {
  return `${provider}/${id}`;
}

export function ModelSelect({ current, onChoose, offerDefault }: Props): JSX.Element {
  const known = useModels();
  const listed = !current || known.some((model) => modelName(model) === modelName(current));
  const models = listed ? known : [current, ...known];
  return (
    <select
      className="quiet"
      aria-label="Model"
      value={current ? modelName(current) : ""}
      onChange={({ target }) => onChoose(models.find((model) => modelName(model) === target.value) ?? null)}
    >
      {(offerDefault || !current) && <option value="">Default model</option>}
      {[...Map.groupBy(models, ({ provider }) => provider)].map(([provider, group]) => (
        <optgroup key={provider} label={provider}>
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
