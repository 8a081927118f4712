/** The models of an endpoint that is being edited: which to keep, and what pi should know of each. */

import { type JSX, type KeyboardEvent, useState } from "react";
import type { EndpointModel } from "../../index.ts";
import { isComposing } from "../ui/Options.tsx";
import { NOT_REMEMBERED } from "./controls.tsx";

export interface Row {
  model: EndpointModel;
  chosen: boolean;
}

/** A gateway can list hundreds of models. Beyond this many that are not chosen, the rest are found by typing. */
const SHOWN = 30;

export function EndpointModels({ rows, onChange }: { rows: Row[]; onChange(rows: Row[]): void }): JSX.Element {
  const [query, setQuery] = useState("");
  const typed = query.trim();
  const matching = rows.filter(({ model }) => model.id.toLowerCase().includes(typed.toLowerCase()));
  const hidden = new Set(matching.filter(({ chosen }) => !chosen).slice(SHOWN));

  const add = (): void => {
    if (!typed) return;
    const isKnown = rows.some(({ model }) => model.id === typed);
    const ticked = rows.map((row) => (row.model.id === typed ? { ...row, chosen: true } : row));
    onChange(isKnown ? ticked : [{ model: { id: typed }, chosen: true }, ...rows]);
    setQuery("");
  };
  const addOnEnter = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || isComposing(event)) return;
    // Enter would otherwise save the endpoint without this model.
    event.preventDefault();
    add();
  };

  return (
    <>
      <div className="inline-form">
        <label>
          Find a model, or enter its id
          <input
            value={query}
            maxLength={300}
            onChange={({ target }) => setQuery(target.value)}
            onKeyDown={addOnEnter}
            {...NOT_REMEMBERED}
          />
        </label>
        <button type="button" aria-disabled={!typed || undefined} onClick={add}>
          Add
        </button>
      </div>
      {matching.length > 0 && (
        <ul className="entries endpoint-models" aria-label="The endpoint's models">
          {matching
            .filter((row) => !hidden.has(row))
            .map((row) => (
              <ModelRow
                key={row.model.id}
                row={row}
                onChange={(changed) => onChange(rows.map((other) => (other === row ? changed : other)))}
              />
            ))}
        </ul>
      )}
      {hidden.size > 0 && <small>Type to find the other {hidden.size}.</small>}
      {rows.some(({ chosen }) => chosen) && (
        <small>Prices are in dollars for a million tokens. A model without them never reaches a spending cap.</small>
      )}
    </>
  );
}

function ModelRow({ row: { model, chosen }, onChange }: { row: Row; onChange(row: Row): void }): JSX.Element {
  const set = (fields: Partial<EndpointModel>): void => onChange({ chosen, model: { ...model, ...fields } });
  const number = (label: string, field: "contextWindow" | "inputPrice" | "outputPrice"): JSX.Element => (
    <label>
      {label}
      <input
        type="number"
        {...(field === "contextWindow" ? { min: 1, placeholder: "128000" } : { min: 0, step: "any", placeholder: "0" })}
        defaultValue={model[field]}
        onChange={({ target }) => set({ [field]: target.value === "" ? undefined : target.valueAsNumber })}
      />
    </label>
  );
  const flag = (label: string, field: "reasoning" | "images"): JSX.Element => (
    <label className="check">
      <input
        type="checkbox"
        checked={model[field] ?? false}
        onChange={({ target }) => set({ [field]: target.checked })}
      />
      {label}
    </label>
  );

  return (
    <li aria-label={model.id}>
      <label className="check">
        <input
          type="checkbox"
          checked={chosen}
          onChange={({ target }) => onChange({ model, chosen: target.checked })}
        />
        <b>{model.id}</b>
      </label>
      {chosen && (
        <>
          <div className="fields">
            {number("Context size", "contextWindow")}
            {number("Input price", "inputPrice")}
            {number("Output price", "outputPrice")}
          </div>
          <div className="fields">
            {flag("Can think", "reasoning")}
            {flag("Takes images", "images")}
          </div>
        </>
      )}
    </li>
  );
}
