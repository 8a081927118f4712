/** Adds or changes an OpenAI-compatible endpoint. Nothing is written until Save. */

import { type FormEvent, type JSX, useRef, useState } from "react";
import { type EndpointModel, LIMITS, type ModelEndpoint } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { count } from "../util/format.ts";
import { NOT_REMEMBERED, takeFocus, useSubmission } from "./controls.tsx";
import { EndpointModels, type Row } from "./EndpointModels.tsx";

/** If a first test finds no more models than this, they are all ticked. */
const FEW_MODELS = 5;

export function EndpointForm({ saved, onEnd }: { saved: ModelEndpoint | undefined; onEnd(): void }): JSX.Element {
  const { modelSetup } = usePier();
  const [name, setName] = useState(saved?.id ?? "");
  const [baseUrl, setBaseUrl] = useState(saved?.baseUrl ?? "");
  const [removesKey, setRemovesKey] = useState(false);
  const [rows, setRows] = useState<Row[]>(() => (saved?.models ?? []).map((model) => ({ model, chosen: true })));
  const [found, setFound] = useState<number>();
  // The field is not controlled, since React would copy a key into its `value` attribute.
  const keyField = useRef<HTMLInputElement>(null);
  const { busy, blocked, refusal, submit } = useSubmission();

  const apiKey = (): string | null | undefined => (removesKey ? null : keyField.current?.value.trim() || undefined);
  const test = async (): Promise<void> => {
    setFound(undefined);
    const listing = await modelSetup.testEndpoint({ baseUrl, apiKey: apiKey(), id: saved?.id });
    // The person may have gone on typing meanwhile.
    setBaseUrl((typed) => (typed === baseUrl ? listing.baseUrl : typed));
    setRows((before) => withListed(before, listing.models));
    setFound(listing.models.length);
  };
  const save = async (): Promise<void> => {
    const models = rows.filter(({ chosen }) => chosen).map(({ model }) => model);
    if (models.length === 0)
      throw new Error("Choose at least one model. Test the endpoint to list them, or enter an id.");
    await modelSetup.saveEndpoint({ id: name.trim(), baseUrl, apiKey: apiKey(), models, replaces: saved?.version });
    onEnd();
  };
  const onSubmit = (event: FormEvent): void => {
    event.preventDefault();
    submit(rows.length === 0 ? test : save);
  };

  return (
    <form className="stack" onSubmit={onSubmit} data-keep-open>
      <h3 tabIndex={-1} ref={takeFocus}>
        {saved ? `Edit ${saved.id}` : "Add an endpoint"}
      </h3>
      {!saved && (
        <label>
          Name
          <input
            value={name}
            placeholder="ollama"
            required={rows.length > 0}
            maxLength={64}
            onChange={({ target }) => setName(target.value)}
            {...NOT_REMEMBERED}
          />
        </label>
      )}
      <label>
        Address, as Pier's server reaches it
        <input
          value={baseUrl}
          inputMode="url"
          placeholder="http://localhost:11434/v1"
          required
          maxLength={2000}
          onChange={({ target }) => setBaseUrl(target.value)}
          {...NOT_REMEMBERED}
        />
      </label>
      <label>
        Key, if it needs one
        <input
          ref={keyField}
          type="password"
          placeholder={saved?.hasKey && !removesKey ? "Leave empty to keep the saved key" : undefined}
          maxLength={LIMITS.secretLength}
          disabled={removesKey}
          {...NOT_REMEMBERED}
        />
      </label>
      {saved?.hasKey && (
        <label className="check">
          <input type="checkbox" checked={removesKey} onChange={({ target }) => setRemovesKey(target.checked)} />
          Remove the saved key
        </label>
      )}
      <p className="beside">
        {/* Until there are models to save, Enter tests the endpoint. */}
        <button
          type={rows.length === 0 ? "submit" : "button"}
          aria-disabled={blocked || undefined}
          onClick={rows.length === 0 ? undefined : () => submit(test)}
        >
          Test and list its models
        </button>
        <small role="status">
          {busy && "Waiting…"}
          {!busy && found !== undefined && `It answered with ${count(found, "model")}.`}
        </small>
      </p>
      <EndpointModels rows={rows} onChange={setRows} />
      {refusal}
      <footer>
        <button type="button" onClick={onEnd}>
          Cancel
        </button>
        <button type="submit" className="primary" aria-disabled={blocked || undefined} disabled={rows.length === 0}>
          Save
        </button>
      </footer>
    </form>
  );
}

/** Adds the models that are new, and leaves what the person has entered for the others. */
function withListed(rows: Row[], listed: EndpointModel[]): Row[] {
  const added = listed.filter(({ id }) => !rows.some(({ model }) => model.id === id));
  const chosen = rows.length === 0 && added.length <= FEW_MODELS;
  return [...rows, ...added.map((model) => ({ model, chosen }))];
}
