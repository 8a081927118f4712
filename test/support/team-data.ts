/**
 * Fills a database with a team, by copying the row of its one session. A tenth of the sessions are shared with the team,
 * and a tenth with one person. `member` is the id of an account that exists, and counts as the first person.
 *
 * @param run Runs a statement, on either database.
 */
export async function seedTeam(run, { people, sessions, member }) {
  const numbers = (count) => `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${count})`;
  const person = (number) =>
    `case (${number}) % ${people} when 0 then '${member}' else 'u' || ((${number}) % ${people}) end`;
  await run(`insert into users (id, name, name_key, removed, revision, created_at, rights)
    ${numbers(people - 1)} select 'u' || i, 'Person ' || i, 'person ' || i, 0, 0, 0, rights from n, users`);

  const copied = "cwd, header, epoch, state, running, archived, sequence, staged, hidden, created_at, alive_at";
  await run(`insert into sessions (id, user_id, team_role, updated_at, ${copied})
    ${numbers(sessions)} select 's' || i, ${person("i")}, case i % 10 when 3 then 'viewer' end, i / 3, ${copied} from n, sessions`);
  await run(`insert into shares (session_id, user_id, role)
    ${numbers(sessions / 10)} select 's' || (i * 10 - 7 + i % 2), ${person("i")}, 'driver' from n`);
}
