import type { JSX } from "react";
import type { Model, ModelSetupView } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { useModels } from "../state/models.ts";
import { attempt } from "../state/toasts.ts";
import { ModelSelect, modelName } from "../ui/ModelSelect.tsx";

export function DefaultModel({
  setup: { defaultModel, defaultIgnored },
}: {
  setup: ModelSetupView;
}): JSX.Element | null {
  const { modelSetup } = usePier();
  const models = useModels();
  const hasRealModels = models.some(({ provider }) => provider !== "demo");
  if (!hasRealModels) return null;

  const current = models.find((model) => modelName(model) === defaultModel) ?? null;
  const choose = (model: Model | null): void => attempt(modelSetup.setDefault(model && modelName(model)));
  return (
    <section aria-label="Default model">
      <header>
        <h3>Default model</h3>
        <ModelSelect label="Default" current={current} noChoice="pi's choice" onChoose={choose} />
      </header>
      {defaultModel && !current && <small>pi's settings name {defaultModel}, which is not available.</small>}
      {defaultIgnored && <small>{defaultIgnored}</small>}
    </section>
  );
}
