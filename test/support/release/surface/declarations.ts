/**
 * Turns the exports of declaration files into shapes, with TypeScript's own checker.
 *
 * Asking tsc whether one build's types are assignable to the other's would not do: it allows an optional field or a
 * last parameter to vanish, and takes two classes with private members for different whatever they hold.
 */

import { API, ModifierFlags, ObjectFlags, SymbolFlags, TypeFlags } from "typescript/sync";
import { GIVEN, RECEIVED } from "./shapes.ts";

const COMPILER_FLAGS = ["--strict", "--module", "nodenext", "--target", "es2024", "--types", "node"];

const PRIMITIVES = {
  string: TypeFlags.StringLike,
  number: TypeFlags.NumberLike,
  bigint: TypeFlags.BigIntLike,
  symbol: TypeFlags.ESSymbolLike,
  null: TypeFlags.Null,
  undefined: TypeFlags.Undefined,
  object: TypeFlags.NonPrimitive,
};

/** The union that has this value is that of the error codes, which may grow. */
const AN_ERROR_CODE = "unknown_command";

const STANDARD_LIBRARY = /\/lib\.[\w.]+\.d\.ts$/;

/**
 * @param root The package, whose `node_modules` has Node's types.
 * @param files The path of each declaration file, by the name of its entry point.
 * @param isGiven Whether programs make the values of the type with that name. Otherwise they receive them.
 */
export function describeDeclarations(root, files, isGiven) {
  const api = new API({ cwd: root });
  try {
    const program = api.createProgram(Object.values(files), api.parseCommandLine(COMPILER_FLAGS).options);
    const { checker } = program.getProject();
    const describer = new Describer(checker);
    const part = { [GIVEN]: {}, [RECEIVED]: {}, definitions: describer.definitions };

    for (const [entry, file] of Object.entries(files)) {
      for (const exported of checker.getExportsOfModule(checker.getSymbolOfSourceFile(file))) {
        const { name } = exported;
        const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
        if (symbol.flags & SymbolFlags.Type) {
          const shape = describer.describe(checker.getDeclaredTypeOfSymbol(symbol));
          part[isGiven(name) ? GIVEN : RECEIVED][`${entry}: type ${name}`] = shape;
        }
        // The second argument leaves out a class that is exported only as a type.
        if (checker.getSymbolFlags(exported, true) & SymbolFlags.Value) {
          part[RECEIVED][`${entry}: ${name}`] = describer.describe(checker.getTypeOfSymbol(symbol));
        }
      }
    }
    return part;
  } finally {
    api.close();
  }
}

/** Pier's own types are described by their structure alone, so that their names and files are free to change. */
class Describer {
  definitions = {};
  #references = new Map();
  #checker;

  constructor(checker) {
    this.#checker = checker;
  }

  describe(type) {
    if (type.isErrorType()) throw new Error("The declarations name a type that cannot be found.");
    if (type.isUnionType()) return this.#union(type);
    if (type.isLiteralType()) return { const: type.value };
    if (type.flags & TypeFlags.Never) return { anyOf: [] };
    const primitive = Object.keys(PRIMITIVES).find((name) => type.flags & PRIMITIVES[name]);
    if (primitive) return { type: primitive };
    if (type.isTypeParameter()) {
      const constraint = this.#checker.getBaseConstraintOfType(type);
      return { generic: constraint ? this.describe(constraint) : {} };
    }
    // Such as `unknown`, `void`, and what cannot be worked out without a type argument.
    if (!type.isObjectType() && !type.isIntersectionType()) return {};
    return this.#array(type) ?? this.#external(type) ?? this.#reference(type);
  }

  #union(type) {
    const anyOf = type.getTypes().map((member) => this.describe(member));
    return anyOf.some((member) => member.const === AN_ERROR_CODE) ? { anyOf, open: true } : { anyOf };
  }

  #array(type) {
    if (!this.#checker.isArrayType(type)) return undefined;
    const [element] = this.#checker.getTypeArguments(type);
    return { type: "array", items: this.describe(element), readonly: type.getSymbol().name === "ReadonlyArray" };
  }

  /** A class or an interface of a dependency is known by its name, since what it holds is not Pier's to promise. */
  #external(type) {
    const symbol = type.getSymbol();
    if (!(type.objectFlags & (ObjectFlags.ClassOrInterface | ObjectFlags.Reference)) || !symbol) return undefined;
    if (!symbol.declarations.some(isExternal)) return undefined;
    const isStandard = symbol.declarations.some(({ path }) => STANDARD_LIBRARY.test(path));
    if (!isStandard || !type.isTypeReference()) return { external: symbol.name };

    const count = type.getTarget().getTypeParameters().length;
    const typeArguments = this.#checker.getTypeArguments(type).slice(0, count);
    return { external: symbol.name, arguments: typeArguments.map((argument) => this.describe(argument)) };
  }

  #reference(type) {
    if (!this.#references.has(type.id)) {
      const $ref = `type${this.#references.size}`;
      this.#references.set(type.id, { $ref });
      this.definitions[$ref] = this.#object(type);
    }
    return this.#references.get(type.id);
  }

  #object(type) {
    const isClass = Boolean(type.getSymbol()?.flags & SymbolFlags.Class);
    const members = type.getProperties().filter((member) => isPublic(member, isClass));
    const shape = {
      type: "object",
      properties: {},
      required: members.filter(({ flags }) => !(flags & SymbolFlags.Optional)).map(({ name }) => name),
      calls: type.getCallSignatures().map((signature) => this.#signature(signature)),
      constructs: type.getConstructSignatures().map((signature) => this.#signature(signature)),
    };
    for (const member of members) shape.properties[member.name] = this.describe(this.#checker.getTypeOfSymbol(member));
    const values = type.getStringIndexType();
    return values ? { ...shape, patternProperties: { "^.*$": this.describe(values) } } : shape;
  }

  #signature(signature) {
    const parameters = signature.getParameters();
    const isRequired = ({ valueDeclaration }) => {
      const node = valueDeclaration?.resolve();
      return !node?.questionToken && !node?.dotDotDotToken;
    };
    return {
      parameters: parameters.map((parameter) => this.describe(this.#checker.getTypeOfSymbol(parameter))),
      required: parameters.filter(isRequired).length,
      returns: this.describe(signature.getReturnType()),
    };
  }
}

function isExternal({ path }) {
  return path.includes("/node_modules/") || STANDARD_LIBRARY.test(path);
}

function isPublic({ name, declarations }, inClass) {
  if (!inClass) return true;
  // What a class inherits, as from Error, changes with Node's types.
  if (name === "prototype" || name.includes("#") || declarations.some(isExternal)) return false;
  const hidden = ModifierFlags.Private | ModifierFlags.Protected;
  return !declarations.some((declaration) => declaration.resolve().modifierFlags & hidden);
}
