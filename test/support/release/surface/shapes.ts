/**
 * Finds the changes between two shapes that would break a program written for the older one.
 *
 * A shape is a JSON Schema. For TypeScript's types it can also have:
 * - `calls` and `constructs`: signatures, each with `parameters`, how many are `required`, and what it `returns`
 * - `external` and `arguments`: the name of a type that is not Pier's, and its type arguments
 * - `generic`: the constraint of a type parameter
 * - `readonly`, on an array
 * - `open`, on a union that may gain values
 */

/** A value that a program gives to Pier. Pier must still accept all that it did. */
export const GIVEN = "given";

/** A value that a program receives from Pier. It must still have all that it had, and no form that is new. */
export const RECEIVED = "received";

const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const EXACT_RULES = ["pattern", "format", "multipleOf", "uniqueItems"];

/** Each break is a sentence that starts with `path`. `definitions` has the targets of `$ref`, for each side. */
export function findShapeBreaks(released, today, direction, path, definitions = {}) {
  return compare(released, today, { direction, path, definitions, ancestors: [] });
}

function compare(released, today, place) {
  const olds = variantsOf(released, place.definitions.released);
  const news = variantsOf(today, place.definitions.today);
  if (place.direction === GIVEN) return olds.flatMap((old) => stillAccepted(old, news, place));
  if (olds.some(isAnything)) return [];

  const lost = olds.filter((old) => mustRemain(old) && !news.some((now) => fits(now, old) || fits(old, now)));
  return [
    ...lost.map((old) => `${place.path}: can no longer be ${nameOf(old)}`),
    ...news.flatMap((now) => stillExpected(now, olds, released.open, place)),
  ];
}

function stillAccepted(old, news, place) {
  const candidates = news.filter((now) => fits(old, now));
  if (candidates.length === 0) return [`${place.path}: no longer accepts ${nameOf(old)}`];
  return fewest(candidates.map((now) => compareVariants(old, now, place)));
}

function stillExpected(now, olds, open, place) {
  // The type of a constant such as a limit is its value, which is checked elsewhere.
  const isNumber = (variant) => typeof variant.const === "number";
  const candidates = olds.filter((old) => fits(now, old) || (isNumber(now) && isNumber(old)));
  if (candidates.length > 0) return fewest(candidates.map((old) => compareVariants(old, now, place)));

  // The protocol has clients ignore the messages, item kinds and block types that they do not know.
  const isNewKind = now.type === "object" && olds.some(({ type }) => type === "object");
  return open || isNewKind ? [] : [`${place.path}: can now be ${nameOf(now)}`];
}

/** The alternatives of a union or an enum, each as a shape of its own. */
function variantsOf(shape, definitions) {
  if (shape.$ref) return variantsOf(definitions[shape.$ref], definitions);
  const union = shape.anyOf ?? shape.oneOf;
  if (union) return union.flatMap((member) => variantsOf(member, definitions));
  if (shape.enum) return shape.enum.map((value) => ({ const: value }));
  if (Array.isArray(shape.type)) return shape.type.map((type) => ({ ...shape, type }));
  return [shape];
}

function isAnything(variant) {
  return ["type", "const", "external", "generic"].every((keyword) => !(keyword in variant));
}

/** Programs branch on these. That a value is no longer ever null, say, breaks none. */
function mustRemain(variant) {
  return typeof variant.const === "string" || variant.type === "object";
}

/** Whether `inner` is of the kind that `outer` allows, leaving their contents aside. */
function fits(inner, outer) {
  if (isAnything(outer)) return true;
  if ("const" in outer) return inner.const === outer.const;
  if (outer.external) return inner.external === outer.external;
  if (outer.generic) return Boolean(inner.generic);
  const type = "const" in inner ? typeof inner.const : inner.type;
  if (type === "object" && outer.type === "object") return !haveDifferentTags(inner, outer);
  return type === outer.type || (type === "integer" && outer.type === "number");
}

/** The fields that tell the objects of a union apart, each with the strings that it can be. */
function tagsOf({ properties = {} }) {
  const fields = Object.entries(properties).map(([name, field]) => {
    const values = field.enum ?? (field.anyOf ?? [field]).map((variant) => variant.const);
    return [name, values];
  });
  return new Map(fields.filter(([, values]) => values.every((value) => typeof value === "string")));
}

function haveDifferentTags(one, other) {
  const others = tagsOf(other);
  return [...tagsOf(one)].some(
    ([name, values]) => others.has(name) && !others.get(name).some((value) => values.includes(value)),
  );
}

function nameOf(variant) {
  if ("const" in variant) return JSON.stringify(variant.const);
  const tag = [...tagsOf(variant)].find(([, values]) => values.length === 1);
  if (tag) return `an object with ${tag[0]} "${tag[1][0]}"`;
  return variant.external ?? variant.type ?? "anything";
}

function fewest(lists) {
  return lists.reduce((best, list) => (list.length < best.length ? list : best));
}

function compareVariants(old, now, outer) {
  if (isAnything(old) || isAnything(now)) return [];
  // A type can refer to itself.
  const { direction } = outer;
  if (outer.ancestors.some((step) => step.old === old && step.now === now && step.direction === direction)) return [];
  const place = { ...outer, ancestors: [...outer.ancestors, { old, now, direction }] };

  // What comes back as a type parameter is the program's own type, whatever the constraint is.
  if (old.generic) return direction === GIVEN ? compare(old.generic, now.generic, place) : [];
  return [
    ...(direction === GIVEN ? compareRules(old, now, place) : []),
    ...compareFields(old, now, place),
    ...compareContents(old, now, place),
    ...compareSignatures(old.calls, now.calls, place),
    ...compareSignatures(old.constructs, now.constructs, place),
  ];
}

function compareRules(old, now, { path }) {
  const tighter = [
    ...UPPER_BOUNDS.filter((rule) => now[rule] < (old[rule] ?? Number.POSITIVE_INFINITY)),
    ...LOWER_BOUNDS.filter((rule) => now[rule] > (old[rule] ?? Number.NEGATIVE_INFINITY)),
    ...EXACT_RULES.filter((rule) => rule in now && now[rule] !== old[rule]),
  ];
  if (now.additionalProperties === false && old.additionalProperties !== false) tighter.push("additionalProperties");
  return tighter.map((rule) => `${path}: ${rule} is now ${now[rule]}`);
}

function compareFields(old, now, place) {
  const breaks = [];
  for (const [name, field] of Object.entries(old.properties ?? {})) {
    // A command's params come from the program, even where they are shown back to it, as in the outbox.
    const inside = below(place, `.${name}`, name === "params" ? GIVEN : place.direction);
    if (!now.properties?.[name]) breaks.push(`${inside.path}: was removed`);
    else if (place.direction === RECEIVED && requires(old, name) && !requires(now, name)) {
      breaks.push(`${inside.path}: is now optional`);
    } else if (place.direction === RECEIVED || requires(old, name) || !requires(now, name)) {
      breaks.push(...compare(field, now.properties[name], inside));
    }
  }
  if (place.direction === RECEIVED) return breaks;

  const demanded = (now.required ?? []).filter((name) => !requires(old, name));
  return [...breaks, ...demanded.map((name) => `${place.path}.${name}: is now required`)];
}

function requires({ required = [] }, name) {
  return required.includes(name);
}

/** The elements of an array, the values of a record, and type arguments. */
function compareContents(old, now, place) {
  const breaks = [];
  if (old.items) breaks.push(...compare(old.items, now.items ?? {}, below(place, "[]")));
  if (place.direction === GIVEN && old.readonly && !now.readonly) breaks.push(`${place.path}: must now be mutable`);
  if (place.direction === RECEIVED && !old.readonly && now.readonly) breaks.push(`${place.path}: is now read-only`);

  for (const [pattern, value] of Object.entries(old.patternProperties ?? {})) {
    const current = now.patternProperties?.[pattern];
    if (current) breaks.push(...compare(value, current, below(place, ".*")));
    else breaks.push(`${place.path}.*: was removed`);
  }
  for (const [index, argument] of (old.arguments ?? []).entries()) {
    breaks.push(...compare(argument, now.arguments[index] ?? {}, below(place, `<${index}>`)));
  }
  return breaks;
}

/** Each overload of a function that a program calls must remain. One that it supplies must face no new overload. */
function compareSignatures(olds = [], news = [], place) {
  if (olds.length > 0 && news.length === 0) return [`${place.path}: can no longer be called`];
  if (olds.length === 0 && news.length > 0 && place.direction === GIVEN) return [`${place.path}: must now be callable`];
  if (place.direction === RECEIVED) {
    return olds.flatMap((old) => fewest(news.map((now) => compareSignature(old, now, place))));
  }
  return news.flatMap((now) => fewest(olds.map((old) => compareSignature(old, now, place))));
}

function compareSignature(old, now, place) {
  const programCalls = place.direction === RECEIVED;
  const breaks = old.parameters.flatMap((parameter, index) => {
    const inside = below(place, `(argument ${index + 1})`, programCalls ? GIVEN : RECEIVED);
    const current = now.parameters[index];
    return current ? compare(parameter, current, inside) : [`${inside.path}: was removed`];
  });
  if (programCalls && now.required > old.required) breaks.push(`${place.path}: needs more arguments`);
  return [...breaks, ...compare(old.returns, now.returns, below(place, "()"))];
}

function below(place, step, direction = place.direction) {
  return { ...place, path: place.path + step, direction };
}
