/**
 * Commits the writes of one turn of the event loop together.
 *
 * SQLite blocks the thread while it waits for the disk. The longer that takes, the more writes are ready by the next
 * turn, so a busy server waits once for many writes. Each write is still answered only when it is durable.
 */

import { type Kysely, sql, type Transaction } from "kysely";
import type { Transact, Work } from "../dialect.ts";
import type { Tables } from "../tables.ts";

export function oneByOne(db: Kysely<Tables>): Transact {
  return (work) => db.transaction().execute(work);
}

interface Member {
  work: Work;
  done: PromiseWithResolvers<void>;
}

export function inGroups(db: Kysely<Tables>): Transact {
  const waiting: Member[] = [];

  async function commit(group: Member[]): Promise<void> {
    const unfailed = new Set(group);
    try {
      await db.transaction().execute(async (transaction) => {
        for (const member of group) {
          await apart(transaction, member.work, (error) => {
            unfailed.delete(member);
            member.done.reject(error);
          });
        }
      });
      for (const { done } of unfailed) done.resolve();
    } catch (error) {
      if (group.length === 1) return group[0]?.done.reject(error);
      // A disk with no room for one long write may still take the short ones.
      for (const member of unfailed) await commit([member]);
    }
  }

  return (work) => {
    const done = Promise.withResolvers<void>();
    if (waiting.push({ work, done }) === 1) setImmediate(() => commit(waiting.splice(0)));
    return done.promise;
  };
}

/** One session's failure must not undo the others' writes. */
async function apart(transaction: Transaction<Tables>, work: Work, failed: (error: unknown) => void): Promise<void> {
  await sql`savepoint work`.execute(transaction);
  try {
    await work(transaction);
  } catch (error) {
    // After some errors, such as a full disk, SQLite has undone the whole transaction already.
    await sql`rollback to work`.execute(transaction).catch(() => Promise.reject(error));
    failed(error);
  }
  await sql`release work`.execute(transaction);
}
