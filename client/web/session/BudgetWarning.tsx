import type { JSX } from "react";
import { usePier } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";

/** Tells a member whose budget is spent before they write a prompt that cannot run. */
export function BudgetWarning(): JSX.Element | null {
  const pier = usePier();
  const { user } = pier.access;
  const { value } = useLoad(() => user && pier.team.usage(), [pier, user]);
  if (!value || value.budget === null) return null;
  const own = value.rows.filter((row) => row.user === user?.id);
  if (own.reduce((total, { cost }) => total + cost, 0) < value.budget) return null;
  return (
    <p className="callout warning">
      This month's budget is spent. A session can run next month, or once an admin raises it.
    </p>
  );
}
