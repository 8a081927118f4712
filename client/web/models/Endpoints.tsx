import type { JSX } from "react";
import type { ModelEndpoint } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { count } from "../util/format.ts";
import { isConfirmed, ServerButton } from "./controls.tsx";

interface Props {
  endpoints: ModelEndpoint[];
  onEdit(endpoint: ModelEndpoint | "new"): void;
}

export function Endpoints({ endpoints, onEdit }: Props): JSX.Element {
  const { modelSetup } = usePier();
  const remove = async ({ id }: ModelEndpoint): Promise<void> => {
    const text =
      "This removes its models and its key, for your own pi too. Sessions that use it move to the default model.";
    if (await isConfirmed(`Remove ${id}?`, text, "Remove")) await modelSetup.removeEndpoint(id);
  };
  return (
    <section aria-label="Endpoints">
      <header>
        <h3>Endpoints</h3>
        <button type="button" onClick={() => onEdit("new")}>
          Add an endpoint
        </button>
      </header>
      {endpoints.length === 0 ? (
        <small>Ollama, LM Studio, vLLM, or any other server with OpenAI's API.</small>
      ) : (
        <ul className="entries">
          {endpoints.map((endpoint) => (
            <li key={endpoint.id} aria-label={endpoint.id}>
              <span>
                <b>{endpoint.id}</b>
                <small>{`${endpoint.baseUrl} · ${count(endpoint.models.length, "model")}`}</small>
              </span>
              <button type="button" onClick={() => onEdit(endpoint)}>
                Edit
              </button>
              <ServerButton label="Remove" act={() => remove(endpoint)} />
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}
