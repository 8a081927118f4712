/**
 * PostgreSQL refuses NUL in text. What users and tools write is stored as JSON or CBOR, which never puts a bare NUL in
 * a text column. But a key or an id from a client can hold a NUL, and must be looked up like any other.
 */

import { type KyselyPlugin, OperationNodeTransformer, type PrimitiveValueListNode, type ValueNode } from "kysely";

class NulReplacer extends OperationNodeTransformer {
  protected override transformValue(node: ValueNode): ValueNode {
    return { ...node, value: withoutNul(node.value) };
  }

  protected override transformPrimitiveValueList(node: PrimitiveValueListNode): PrimitiveValueListNode {
    return { ...node, values: node.values.map(withoutNul) };
  }
}

const replacer = new NulReplacer();

export const WITHOUT_NUL: KyselyPlugin = {
  transformQuery: ({ node, queryId }) => replacer.transformNode(node, queryId),
  transformResult: async ({ result }) => result,
};

/** Replaces NUL with U+FDD0, a noncharacter that Unicode reserves for internal uses like this. */
export function withoutNul(value: unknown): unknown {
  return typeof value === "string" ? value.replaceAll("\0", "\ufdd0") : value;
}
