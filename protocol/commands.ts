/** What each command takes and answers. */

import Type, { type Static } from "typebox";
import { Item } from "./items.ts";
import { LIMITS } from "./limits.ts";
import { Bytes, Count, Id, STRICT } from "./scalars.ts";
import { Model, SessionPage, ThinkingLevel } from "./snapshot.ts";

export const Image = Type.Object(
  { mimeType: Type.Enum(["image/png", "image/jpeg", "image/gif", "image/webp"]), data: Bytes },
  STRICT,
);
export type Image = Static<typeof Image>;

const Name = Type.String({ maxLength: LIMITS.nameLength });

const Path = Type.String({ maxLength: 4096 });

/** "provider/id", or an id that only one provider has. */
const ModelName = Type.String({ minLength: 1, maxLength: 500 });

/** Sent again with the same key, a command takes effect once and gets the same answer. */
const key = Type.Optional(Id);

const Nothing = Type.Object({}, STRICT);

/** The first snapshot that shows the command's effect has this revision. */
const Applied = Type.Object({ revision: Count });

const prompting = {
  params: Type.Object(
    {
      session: Id,
      key,
      text: Type.String(),
      images: Type.Optional(Type.Array(Image, { maxItems: LIMITS.promptImages })),
    },
    STRICT,
  ),
  /** `id` names the prompt in the queue, and is the `replaces` of the user item that it becomes. */
  result: Type.Object({ id: Id, revision: Count }),
};

export const COMMANDS = {
  list: {
    params: Type.Object({ cursor: Type.Optional(Type.String({ maxLength: 300 })) }, STRICT),
    result: SessionPage,
  },
  watchList: { params: Type.Object({ watch: Type.Boolean() }, STRICT), result: Nothing },
  models: { params: Nothing, result: Type.Object({ models: Type.Array(Model) }) },
  create: {
    params: Type.Object(
      {
        key,
        name: Type.Optional(Name),
        cwd: Type.Optional(Path),
        model: Type.Optional(ModelName),
        thinkingLevel: Type.Optional(ThinkingLevel),
      },
      STRICT,
    ),
    result: Type.Object({ session: Id }),
  },
  delete: { params: Type.Object({ session: Id, key }, STRICT), result: Nothing },

  attach: { params: Type.Object({ session: Id, head: Type.Optional(Id) }, STRICT), result: Applied },
  detach: { params: Type.Object({ session: Id }, STRICT), result: Nothing },
  history: {
    params: Type.Object({ session: Id, from: Id }, STRICT),
    result: Type.Object({ items: Type.Array(Item) }),
  },
  fetch: {
    params: Type.Object({ session: Id, value: Id, offset: Type.Optional(Count) }, STRICT),
    result: Type.Object({ data: Bytes }),
  },

  prompt: prompting,
  steer: prompting,
  followUp: prompting,
  removeQueued: { params: Type.Object({ session: Id, key, id: Id }, STRICT), result: Applied },
  abort: { params: Type.Object({ session: Id, run: Id }, STRICT), result: Applied },
  resume: { params: Type.Object({ session: Id, key }, STRICT), result: Applied },
  setModel: { params: Type.Object({ session: Id, key, model: ModelName }, STRICT), result: Applied },
  setThinkingLevel: { params: Type.Object({ session: Id, key, level: ThinkingLevel }, STRICT), result: Applied },
  setDirectory: { params: Type.Object({ session: Id, key, cwd: Path }, STRICT), result: Applied },
  rename: { params: Type.Object({ session: Id, key, name: Name }, STRICT), result: Applied },
};

export type CommandName = keyof typeof COMMANDS;
export type Params<Name extends CommandName> = Static<(typeof COMMANDS)[Name]["params"]>;
export type Result<Name extends CommandName> = Static<(typeof COMMANDS)[Name]["result"]>;

/** The answer to importing one of pi's session files, which is done over HTTP. */
export const Imported = Type.Object({
  session: Id,
  /** How many of the file's entries were new. */
  added: Count,
  warnings: Type.Array(Type.String()),
});
export type Imported = Static<typeof Imported>;
