import type { JSX } from "react";
import type { Actor } from "../../index.ts";

/** People choose their own names, so a guest's name is always shown with their role, which comes from their link. */
export function Who({ by }: { by: Pick<Actor, "name" | "role"> }): JSX.Element {
  return (
    <>
      <span className="who">{by.name}</span> <RoleTag by={by} />
    </>
  );
}

export function RoleTag({ by: { role } }: { by: Pick<Actor, "role"> }): JSX.Element | null {
  return role === "owner" ? null : <span className="tag">{role}</span>;
}
