/**
 * PostgreSQL refuses NUL in text. What users and tools write is stored as JSON or CBOR, which never puts a bare NUL in
 * a text column. But a key or an id from a client can hold a NUL, and must be looked up like any other.
 */

import { PostgresDialect, PostgresQueryCompiler, type QueryCompiler } from "kysely";

/** A plugin could do this too, but it would copy the whole tree of every query. */
export class DialectWithoutNul extends PostgresDialect {
  override createQueryCompiler(): QueryCompiler {
    return new CompilerWithoutNul();
  }
}

class CompilerWithoutNul extends PostgresQueryCompiler {
  protected override addParameter(parameter: unknown): void {
    super.addParameter(withoutNul(parameter));
  }
}

/** Replaces NUL with U+FDD0, a noncharacter that Unicode reserves for internal uses like this. */
export function withoutNul(value: unknown): unknown {
  return typeof value === "string" ? value.replaceAll("\0", "\ufdd0") : value;
}
