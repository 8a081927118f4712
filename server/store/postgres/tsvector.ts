/**
 * PostgreSQL's side of the search index.
 *
 * Text is cut into words here, in the same way as SQLite's index cuts it. PostgreSQL's own parser would keep a path or
 * an address as one word, and depends on the database's locale.
 */

import { sql } from "kysely";
import type { NodeFields } from "../../common/packs/pack.ts";
import type { TextIndex } from "../dialect.ts";
import { matchesQuery, scopeIn, toWords } from "../search.ts";

/** PostgreSQL's limits. A word beyond either limit on positions is still found, but not as part of a phrase. */
const LAST_POSITION = 16_383;
const POSITIONS_PER_WORD = 255;
const VECTOR_BYTES = 900_000;
const WORD_LENGTH = 200;

export const TSVECTOR: TextIndex = {
  entry(scopes, text) {
    const positions = new Map<string, number[]>();
    let bytes = 0;
    for (const [index, word] of wordsIn(text).entries()) {
      const known = positions.get(word);
      if (!known && bytes > VECTOR_BYTES) continue;
      if (!known) positions.set(word, [Math.min(index + 1, LAST_POSITION)]);
      else if (known.length < POSITIONS_PER_WORD && index < LAST_POSITION) known.push(index + 1);
      if (!known) bytes += Buffer.byteLength(word) + 12;
    }
    const lexemes = [...positions].map(([word, at]) => `'${word}':${at.join(",")}`);
    return { scope: "", text: [...scopes.map(scopeLexeme), ...lexemes].join(" ") };
  },

  async search(db, query) {
    const phrases = query.phrases.map((phrase) =>
      wordsIn(toWords(phrase))
        .map((word) => `'${word}'`)
        .join(" <-> "),
    );
    const scope = scopeLexeme(await scopeIn(db, query));
    const expression = [scope, ...phrases.filter(Boolean)].join(" & ") + (query.prefix ? ":*" : "");
    const condition = sql<boolean>`words.text @@ cast(${expression} as tsquery)`;
    const found = await matchesQuery(db, query, condition, sql`words.rowid desc, documents.session_id`);
    const { rows } = await found.execute(db);
    // The JSON is parsed here, since PostgreSQL's operators refuse any that holds an escaped NUL.
    return rows.map(({ session, item, time, node, updated_at }) => ({
      session,
      item,
      time: time ?? (node === null ? updated_at : (JSON.parse(node) as NodeFields).time),
    }));
  },
};

/** The words hold only letters and digits, so they need no escaping. */
function wordsIn(text: string): string[] {
  return (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.slice(0, WORD_LENGTH).toWellFormed());
}

/** No word contains "#", so a scope cannot be mistaken for a word. */
function scopeLexeme(scope: string): string {
  return `'#${scope}'`;
}
