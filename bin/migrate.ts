/** `pier migrate`. */

import { migrateToPostgres } from "../server/cluster/migrate.ts";

const REPORT_MS = 1000;

export async function migrate(dataDir: string, url: string): Promise<void> {
  let reportedAt = Date.now();
  const sessions = await migrateToPostgres(dataDir, url, (table, done, total) => {
    if (done < total && Date.now() - reportedAt < REPORT_MS) return;
    reportedAt = Date.now();
    process.stderr.write(`${table}: ${done} of ${total}\n`);
  });
  process.stdout.write(`Sessions copied and verified: ${sessions}. From now on, start Pier with --database.\n`);
}
