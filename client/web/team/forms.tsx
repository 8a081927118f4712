/** The forms in which an admin gives rights to a person, or to everybody at a domain. */

import { type FormEvent, type JSX, type ReactNode, useState } from "react";
import { matchesModel } from "../../../protocol/team.ts";
import { LIMITS, type ListedDomain, type Rights, type User } from "../../index.ts";
import { usePier, useStatus } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { useModels } from "../state/models.ts";
import { messageOf } from "../state/toasts.ts";
import { useOnce } from "../ui/Button.tsx";

type Limits = Omit<ListedDomain, "domain">;

interface FormProps<Saved> {
  onSave(saved: Saved): Promise<unknown>;
  onCancel(): void;
}

type PersonDetails = Rights & { name: string; email?: string };

export function PersonForm(props: FormProps<PersonDetails> & { user?: User; signOn: string | null }): JSX.Element {
  const { user, signOn, onSave, onCancel } = props;
  const [kind, setKind] = useState(user?.admin ? "admin" : user?.trusted ? "trusted" : "member");
  const save = (form: FormData): Promise<unknown> => {
    const email = form.has("email") ? { email: String(form.get("email")) } : {};
    const standing = { admin: kind === "admin", trusted: kind === "trusted" };
    return onSave({ name: String(form.get("name")), ...email, ...standing, ...limitsIn(form) });
  };
  return (
    <Form verb={user ? "Save" : "Add"} onSave={save} onCancel={onCancel}>
      <div className="fields">
        <label>
          Name
          <input name="name" ref={focus} defaultValue={user?.name} maxLength={LIMITS.displayNameLength} required />
        </label>
        {signOn && (
          <label>
            Address for single sign-on
            <input name="email" type="email" defaultValue={user?.email ?? ""} />
          </label>
        )}
      </div>
      <label>
        Is
        <select value={kind} onChange={({ target }) => setKind(target.value)}>
          <option value="member">A member, in sandboxes</option>
          <option value="trusted">A member, trusted with the host</option>
          <option value="admin">An admin</option>
        </select>
      </label>
      {kind !== "member" && (
        <p className="callout warning">
          They can run any command as the server's user, and so can read its keys and everybody's sessions.
        </p>
      )}
      <LimitFields limits={user} hasEveryWorkspace={kind === "admin"} />
      {user && <small>Taking a workspace or trust away also ends the links that they have made.</small>}
    </Form>
  );
}

export function DomainForm(props: FormProps<ListedDomain> & { listed?: ListedDomain | undefined }): JSX.Element {
  const { listed, onSave, onCancel } = props;
  const save = (form: FormData): Promise<unknown> => onSave({ domain: String(form.get("domain")), ...limitsIn(form) });
  return (
    <Form verb="Save" onSave={save} onCancel={onCancel}>
      <label>
        Domain
        <input
          name="domain"
          ref={focus}
          defaultValue={listed?.domain}
          readOnly={Boolean(listed)}
          placeholder="example.com"
          required
        />
      </label>
      <small>
        Whoever signs on with a verified address there becomes a member with these rights. A later change here leaves
        their account as it is.
      </small>
      <LimitFields limits={listed} />
    </Form>
  );
}

function focus(input: HTMLInputElement | null): void {
  input?.focus();
}

function Form({
  verb,
  onSave,
  onCancel,
  children,
}: FormProps<FormData> & { verb: string; children: ReactNode }): JSX.Element {
  const [busy, run] = useOnce();
  const [problem, setProblem] = useState<string>();
  const offline = useStatus() !== "live";
  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    if (!offline) run(() => onSave(form).catch((error: unknown) => setProblem(messageOf(error))));
  };
  return (
    <form className="stack" data-keep-open onSubmit={submit} onChange={() => setProblem(undefined)}>
      {children}
      {problem && (
        <p className="callout error" role="alert">
          {problem}
        </p>
      )}
      <footer>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
        <button
          type="submit"
          className="primary"
          aria-disabled={busy || offline || undefined}
          aria-busy={busy || undefined}
        >
          {verb}
        </button>
      </footer>
    </form>
  );
}

function LimitFields({
  limits,
  hasEveryWorkspace,
}: {
  limits: Limits | undefined;
  hasEveryWorkspace?: boolean;
}): JSX.Element {
  const pier = usePier();
  const given = limits?.workspaces ?? [];
  const ofServer = useLoad(() => pier.workspaces(), [pier]).value?.workspaces.map(({ path }) => path) ?? [];
  return (
    <>
      <fieldset hidden={hasEveryWorkspace}>
        <legend>Workspaces</legend>
        {[...new Set([...ofServer, ...given])].map((path) => (
          <label key={path} className="check">
            <input type="checkbox" name="workspace" value={path} defaultChecked={given.includes(path)} />
            {path}
          </label>
        ))}
        <label>
          Or a directory inside one
          <input name="workspace" autoCapitalize="off" spellCheck={false} />
        </label>
      </fieldset>
      <div className="fields">
        <label>
          Budget, in dollars a month
          <input
            name="budget"
            type="number"
            min={0}
            step="any"
            defaultValue={limits?.budget ?? ""}
            placeholder="No limit"
          />
        </label>
        <ModelsField given={limits?.models ?? []} />
      </div>
    </>
  );
}

/** A model that the server lacks is no error, since it may be set up later. */
function ModelsField({ given }: { given: string[] }): JSX.Element {
  const models = useModels();
  const [patterns, setPatterns] = useState(given);
  const unknown = patterns.filter((pattern) => !models.some((model) => matchesModel(pattern, model)));
  return (
    <label>
      Models, as provider/id or provider/*
      <input
        name="models"
        defaultValue={given.join(", ")}
        placeholder="All"
        autoCapitalize="off"
        spellCheck={false}
        onChange={({ target }) => setPatterns(patternsIn(target.value))}
      />
      {models.length > 0 && unknown.length > 0 && <small>The server has no {unknown.join(", ")} now.</small>}
    </label>
  );
}

function patternsIn(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

function limitsIn(form: FormData): Limits {
  const budget = String(form.get("budget"));
  const models = patternsIn(String(form.get("models")));
  return {
    workspaces: form
      .getAll("workspace")
      .map(String)
      .filter((path) => path.trim() !== ""),
    models: models.length > 0 ? models : null,
    budget: budget === "" ? null : Number(budget),
  };
}
