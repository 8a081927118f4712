/** The session list, and the conditions that keep a query to the sessions that somebody may see. */

import { sep } from "node:path";
import { type Kysely, type RawBuilder, sql } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SessionPage, SessionSummary } from "../../protocol/snapshot.ts";
import type { Scope } from "../common/scope.ts";
import { SUMMARY_COLUMNS, type SummaryRow, summarise } from "./summary.ts";
import type { Tables } from "./tables.ts";

export interface ListFilter {
  cursor?: string | undefined;
  archived?: boolean | undefined;
  /** This session alone, archived or not. */
  only?: string | undefined;
  /** With neither this nor `only`, every session is listed. */
  scope?: Scope | undefined;
}

type Condition = RawBuilder<boolean>;

/** One more than a page, which shows whether another follows. */
const ROWS = LIMITS.listSessions + 1;

const POSITION = sql`updated_at as time, sessions.id as session`;
const NEWEST = sql`order by time desc, session desc limit ${sql.lit(ROWS)}`;

export async function listSessions(db: Kysely<Tables>, filter: ListFilter): Promise<SessionPage> {
  // In SQLite a cross join fixes the join order, so the rows need no second sort.
  const { rows } = await sql<SummaryRow>`
    select ${SUMMARY_COLUMNS} from (${sql.join(candidates(filter), sql` union `)} ${NEWEST}) as page cross join sessions
    where sessions.id = page.session order by page.time desc, page.session desc
  `.execute(db);
  const sessions = rows.slice(0, LIMITS.listSessions).map(summarise);
  const last = sessions.at(-1);
  return { sessions, next: last && rows.length > sessions.length ? `${last.updatedAt}:${last.id}` : null };
}

export async function readSummaries(db: Kysely<Tables>, ids: string[]): Promise<SessionSummary[]> {
  if (ids.length === 0) return [];
  // With `hidden` as a plain column, SQLite could choose to read every session through an index that begins with it.
  const { rows } = await sql<SummaryRow>`
    select ${SUMMARY_COLUMNS} from sessions where id in (${sql.join(ids)}) and hidden + 0 = 0
  `.execute(db);
  return rows.map(summarise);
}

/** A condition on the `sessions` table. */
export function isOwnedIn({ owners, workspace }: Scope): Condition {
  return sql`${isOwnedBy(owners)} and ${isInWorkspace(workspace)}`;
}

/** A condition on the `sessions` table. */
export function isVisibleIn({ owners, sharedWith, team, workspace }: Scope): Condition {
  const ways = [isOwnedBy(owners)];
  if (team) ways.push(sql`team_role is not null`);
  if (sharedWith !== undefined) {
    ways.push(
      sql`exists (select 1 from shares where shares.session_id = sessions.id and shares.user_id = ${sharedWith})`,
    );
  }
  return sql`(${sql.join(ways, sql` or `)}) and ${isInWorkspace(workspace)}`;
}

/**
 * One query for each way in which a session can be in the list. Each reads a page's worth from an index of its own, so
 * the cost does not grow with other people's sessions.
 */
function candidates({ cursor, archived = false, only, scope }: ListFilter): RawBuilder<unknown>[] {
  const listed = sql`hidden = 0 and ${isBefore(cursor)}`;
  if (only !== undefined) return [sql`select ${POSITION} from sessions where id = ${only} and ${listed}`];

  const wanted = sql`${listed} and archived = ${sql.lit(Number(archived))} and ${isInWorkspace(scope?.workspace)}`;
  const newest = (source: RawBuilder<unknown>, condition: RawBuilder<unknown>): RawBuilder<unknown> =>
    sql`select * from (select ${POSITION} from ${source} where ${condition} and ${wanted} ${NEWEST}) as newest`;
  if (!scope) return [newest(sql`sessions`, sql`true`)];

  const queries = scope.owners.map((owner) => newest(sql`sessions`, sql`user_id = ${castToText(owner)}`));
  if (scope.team) queries.push(newest(sql`sessions`, sql`team_role is not null`));
  if (scope.sharedWith !== undefined) {
    // In SQLite a cross join fixes the join order, so only this person's shares are read.
    const isShared = sql`shares.user_id = ${scope.sharedWith} and sessions.id = shares.session_id`;
    queries.push(newest(sql`shares cross join sessions`, isShared));
  }
  return queries;
}

function isOwnedBy(owners: string[]): Condition {
  return sql`sessions.user_id in (${sql.join(owners.map(castToText))})`;
}

/**
 * A SQLite that was built with STAT4 can plan a query again at every run, if a bare parameter affects its choice of index.
 * So an owner's id is cast, and `archived` is a literal.
 */
function castToText(value: string): RawBuilder<string> {
  return sql`cast(${value} as text)`;
}

function isBefore(cursor: string | undefined): Condition {
  if (cursor === undefined) return sql`true`;
  const [time, id] = parseCursor(cursor);
  return sql`(updated_at, sessions.id) < (${time}, ${id})`;
}

/** Reads the cursor of a list that is ordered by time, and then by id. */
export function parseCursor(cursor: string): [time: number, id: string] {
  const [, time, id] = /^(-?\d{1,16}):(.+)$/.exec(cursor) ?? [];
  if (!id) throw new PierError("invalid_request", "That is not a cursor. Pass the `next` of an earlier page.");
  return [Number(time), id];
}

function isInWorkspace(workspace: string | undefined): Condition {
  if (workspace === undefined) return sql`true`;
  const prefix = workspace.endsWith(sep) ? workspace : workspace + sep;
  // Both databases count characters, and not UTF-16 units.
  return sql`substr(coalesce(project, cwd) || ${sql.lit(sep)}, 1, ${sql.lit([...prefix].length)}) = ${prefix}`;
}
