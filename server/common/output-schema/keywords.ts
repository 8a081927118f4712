/**
 * Finds mistakes in a JSON Schema. The validator skips a keyword that is misspelt or has a value of the wrong kind, so
 * without this such a schema would accept answers that its author meant to refuse.
 */

type JsonObject = Record<string, unknown>;

interface Rule {
  keywords: string[];
  expected: string;
  fits(value: unknown): boolean;
}

const TYPES: unknown[] = ["null", "boolean", "object", "array", "number", "integer", "string"];

const SCHEMA_KEYWORDS = [
  ...["items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else", "contentSchema"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
];
const LIST_KEYWORDS = ["allOf", "anyOf", "oneOf", "prefixItems"];
const MAP_KEYWORDS = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];

const RULES: Rule[] = [
  { keywords: ["type"], expected: `one of ${TYPES.join(", ")}, or a list of them`, fits: isType },
  { keywords: ["enum", ...LIST_KEYWORDS], expected: "a list that is not empty", fits: isFilledList },
  { keywords: MAP_KEYWORDS, expected: "an object", fits: isObject },
  { keywords: ["required"], expected: "a list of names", fits: isNames },
  {
    keywords: ["dependentRequired"],
    expected: "an object that holds lists of names",
    fits: (value) => isObject(value) && Object.values(value).every(isNames),
  },
  {
    keywords: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
    expected: "a number",
    fits: (value) => typeof value === "number",
  },
  { keywords: ["multipleOf"], expected: "a number above 0", fits: (value) => typeof value === "number" && value > 0 },
  {
    keywords: ["Length", "Items", "Properties", "Contains"].flatMap((what) => [`min${what}`, `max${what}`]),
    expected: "a whole number that is not negative",
    fits: (value) => Number.isInteger(value) && Number(value) >= 0,
  },
  { keywords: ["uniqueItems"], expected: "true or false", fits: (value) => typeof value === "boolean" },
  { keywords: ["pattern"], expected: "a regular expression", fits: isPattern },
  {
    keywords: ["$ref", "$id", "$anchor", "$schema", "format"],
    expected: "a string",
    fits: (value) => typeof value === "string",
  },
  {
    keywords: [
      ...[...SCHEMA_KEYWORDS, "const", "title", "description", "default", "example", "examples", "$comment"],
      ...["deprecated", "readOnly", "writeOnly", "contentEncoding", "contentMediaType", "discriminator"],
    ],
    expected: "anything",
    fits: () => true,
  },
];

/** Describes the first mistake, or returns undefined if there is none. */
export function mistakeIn(root: unknown): string | undefined {
  const schemas = [...schemasIn(root, "#")];
  const targets = new Set(schemas.flatMap(([path, schema]) => namesOf(path, schema)));
  for (const [path, schema] of schemas) {
    if (typeof schema === "boolean") continue;
    if (!isObject(schema)) return `${path} must be a schema, which is an object, true or false`;
    const mistake = mistakeAmongKeywords(schema, targets);
    if (mistake) return `${path}/${mistake}`;
  }
  return undefined;
}

function mistakeAmongKeywords(schema: JsonObject, targets: Set<string>): string | undefined {
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword.startsWith("x-")) continue;
    const rule = RULES.find(({ keywords }) => keywords.includes(keyword));
    if (!rule) return `${keyword} is not a keyword that Pier knows`;
    if (!rule.fits(value)) return `${keyword} must be ${rule.expected}`;
  }
  const { $ref, patternProperties = {} } = schema;
  if (typeof $ref === "string" && !targets.has(decoded($ref))) return `$ref names ${$ref}, which is not in this schema`;
  const badPattern = Object.keys(patternProperties as JsonObject).find((pattern) => !isPattern(pattern));
  return badPattern && `patternProperties has ${badPattern}, which is not a regular expression`;
}

/** Yields everything that stands where a schema belongs, each with its JSON pointer. */
function* schemasIn(schema: unknown, path: string): Generator<[string, unknown]> {
  yield [path, schema];
  if (!isObject(schema)) return;
  for (const [keyword, value] of Object.entries(schema)) {
    // Before the draft of 2020, a list in `items` did the job of `prefixItems`.
    const isList = Array.isArray(value) && (LIST_KEYWORDS.includes(keyword) || keyword === "items");
    if (isList || (MAP_KEYWORDS.includes(keyword) && isObject(value))) {
      for (const [name, child] of Object.entries(value)) {
        if (keyword === "dependencies" && isNames(child)) continue;
        yield* schemasIn(child, `${path}/${keyword}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`);
      }
    } else if (SCHEMA_KEYWORDS.includes(keyword)) {
      yield* schemasIn(value, `${path}/${keyword}`);
    }
  }
}

/** The values by which `$ref` can name a schema. */
function namesOf(path: string, schema: unknown): string[] {
  const names = [path];
  if (isObject(schema) && typeof schema.$id === "string") names.push(schema.$id);
  if (isObject(schema) && typeof schema.$anchor === "string") names.push(`#${schema.$anchor}`);
  return names;
}

function decoded(reference: string): string {
  try {
    return decodeURIComponent(reference);
  } catch {
    return reference;
  }
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isFilledList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.length > 0;
}

function isNames(value: unknown): boolean {
  return Array.isArray(value) && value.every((name) => typeof name === "string");
}

function isType(value: unknown): boolean {
  return isFilledList(value) ? value.every((type) => TYPES.includes(type)) : TYPES.includes(value);
}

function isPattern(value: unknown): boolean {
  if (typeof value !== "string") return false;
  try {
    // The validator uses the same flag, under which fewer patterns are valid.
    RegExp(value, "u");
    return true;
  } catch {
    return false;
  }
}
