/** The list of people and of domains, and the way to each one's form. */

import { type JSX, useState } from "react";
import type { ListedDomain, ListedUser, Rights } from "../../index.ts";
import { usePier, useStatus } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { Button } from "../ui/Button.tsx";
import { baseName, clock, dollars } from "../util/format.ts";
import { DomainForm, PersonForm } from "./forms.tsx";
import { Person } from "./Person.tsx";
import { useRereading } from "./rereading.ts";

/** With more people than this, the list gets a search field. */
const FEW = 8;

type Page =
  | { type: "list" }
  | { type: "new person" }
  | { type: "person"; id: string; isNew?: boolean }
  | { type: "domain"; listed?: ListedDomain };

export function People(): JSX.Element {
  const { team } = usePier();
  const offline = useStatus() !== "live";
  const [changes, after] = useRereading();
  const { value, error } = useLoad(() => team.users(), [changes]);
  const [page, setPage] = useState<Page>({ type: "list" });
  const [query, setQuery] = useState("");
  const back = (): void => setPage({ type: "list" });

  if (!value) return <p role={error ? "alert" : "status"}>{error ?? "Reading…"}</p>;
  const { users, domains, signOn } = value;
  const person = page.type === "person" && users.find(({ id }) => id === page.id);
  if (person) {
    return <Person key={person.id} user={person} isNew={page.isNew} signOn={signOn} after={after} onEnd={back} />;
  }
  if (page.type === "new person") {
    return (
      <PersonForm
        signOn={signOn}
        onCancel={back}
        onSave={async (details) => setPage({ type: "person", id: (await after(team.add(details))).id, isNew: true })}
      />
    );
  }
  if (page.type === "domain") {
    return (
      <DomainForm
        listed={page.listed}
        onCancel={back}
        onSave={({ domain, ...rights }) => after(team.listDomain(domain, rights)).then(back)}
      />
    );
  }

  const wanted = query.trim().toLowerCase();
  const found = users.filter(({ name, email }) => `${name} ${email ?? ""}`.toLowerCase().includes(wanted));
  return (
    <>
      <p className="muted">
        Each person has private sessions, in the workspaces that you give them. Admins can open every session.
      </p>
      <footer>
        {signOn && <Button label="List a domain" act={() => setPage({ type: "domain" })} />}
        <Button label="Add a person" className="primary" act={() => setPage({ type: "new person" })} />
      </footer>
      {users.length > FEW && (
        <input
          type="search"
          aria-label="Find a person"
          placeholder="Find a person"
          value={query}
          onChange={({ target }) => setQuery(target.value)}
        />
      )}
      <ul className="links" aria-label="People">
        {found.map((user) => (
          <li key={user.id}>
            <span>
              {user.name}{" "}
              {(user.admin || user.trusted) && <span className="tag">{user.admin ? "admin" : "trusted"}</span>}
              <small>{summaryOf(user)}</small>
            </span>
            <Button
              label="Manage"
              aria-label={`Manage ${user.name}`}
              act={() => setPage({ type: "person", id: user.id })}
            />
          </li>
        ))}
      </ul>
      {domains.length > 0 && (
        <ul className="links" aria-label="Domains">
          {domains.map((listed) => (
            <li key={listed.domain}>
              <span>
                Anybody at {listed.domain}
                <small>{workspacesOf(listed)}</small>
              </span>
              <Button
                label="Edit"
                aria-label={`Edit ${listed.domain}`}
                act={() => setPage({ type: "domain", listed })}
              />
              <Button
                label="Unlist"
                aria-label={`Unlist ${listed.domain}`}
                aria-disabled={offline}
                act={() => after(team.unlistDomain(listed.domain))}
              />
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

function summaryOf(user: ListedUser): string {
  const { admin, spent, budget, usedAt } = user;
  const spending = `${dollars(spent)}${budget === null ? "" : ` of ${dollars(budget)}`} this month`;
  const seen = usedAt === null ? "not signed in" : `last seen ${clock(usedAt)}`;
  return [...(admin ? [] : [workspacesOf(user)]), spending, seen].join(" · ");
}

function workspacesOf({ workspaces }: Pick<Rights, "workspaces">): string {
  return workspaces.map(baseName).join(", ") || "No workspace";
}
