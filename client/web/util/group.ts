/** Like `Map.groupBy`, which Safari has only since 17.4. */
export function groupBy<Row>(rows: readonly Row[], keyOf: (row: Row) => string): [key: string, group: Row[]][] {
  const groups = new Map<string, Row[]>();
  for (const row of rows) {
    const group = groups.get(keyOf(row)) ?? [];
    group.push(row);
    groups.set(keyOf(row), group);
  }
  return [...groups];
}
