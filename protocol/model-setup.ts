/** The commands that read and change pi's providers, endpoints and default model. No result ever holds a key. */

import Type, { type Static } from "typebox";
import { command, key, Nothing } from "./command.ts";
import { LIMITS } from "./limits.ts";
import { Id, Nullable, STRICT, Time } from "./scalars.ts";

const Text = Type.String();
const Secret = Type.String({ maxLength: LIMITS.secretLength });
const Address = Type.String({ maxLength: 2000 });

export const SignInMethod = Type.Enum(["oauth", "api_key"]);
export type SignInMethod = Static<typeof SignInMethod>;

export const ModelProvider = Type.Object({
  id: Text,
  name: Text,
  /** The ways to sign in, each with pi's name for it. */
  methods: Type.Array(Type.Object({ method: SignInMethod, label: Text })),
  /** What auth.json holds for the provider. Signing out removes it. */
  stored: Nullable(SignInMethod),
  /** Where the credentials come from if none are stored, such as the name of a variable. */
  source: Type.Optional(Text),
  /** pi has credentials for it. Only the provider knows whether they are valid. */
  ready: Type.Boolean(),
});
export type ModelProvider = Static<typeof ModelProvider>;

/** Dollars for a million tokens. */
const Price = Type.Number({ minimum: 0, maximum: 1e6 });

export const EndpointModel = Type.Object(
  {
    id: Type.String({ minLength: 1, maxLength: 300 }),
    contextWindow: Type.Optional(Type.Integer({ minimum: 1, maximum: 1e9 })),
    inputPrice: Type.Optional(Price),
    outputPrice: Type.Optional(Price),
    reasoning: Type.Optional(Type.Boolean()),
    images: Type.Optional(Type.Boolean()),
  },
  STRICT,
);
export type EndpointModel = Static<typeof EndpointModel>;

/** A provider in models.json that speaks OpenAI's API. */
export const ModelEndpoint = Type.Object({
  id: Text,
  baseUrl: Text,
  hasKey: Type.Boolean(),
  models: Type.Array(EndpointModel),
  /** Changes whenever the address or the models do. */
  version: Id,
});
export type ModelEndpoint = Static<typeof ModelEndpoint>;

export const ModelSetupView = Type.Object({
  providers: Type.Array(ModelProvider),
  endpoints: Type.Array(ModelEndpoint),
  /** The default in pi's settings, as "provider/id". */
  defaultModel: Nullable(Text),
  /** Why new sessions on this server do not start with `defaultModel`. */
  defaultIgnored: Type.Optional(Text),
  /** The folder of pi's files. */
  directory: Text,
  /** What is wrong with those files. */
  problems: Type.Array(Text),
  /** Why nothing can be changed. */
  readOnly: Type.Optional(Text),
  /** In a cluster, the machine whose files these are. */
  machine: Type.Optional(Text),
});
export type ModelSetupView = Static<typeof ModelSetupView>;

export const SignInQuestion = Type.Object({
  /** `manual_code` asks for a code, or for the address to which the provider sent the browser. */
  kind: Type.Enum(["text", "secret", "select", "manual_code"]),
  text: Text,
  placeholder: Type.Optional(Text),
  options: Type.Optional(Type.Array(Type.Object({ id: Text, label: Text, description: Type.Optional(Text) }))),
});
export type SignInQuestion = Static<typeof SignInQuestion>;

/** The page puts these in links, so no other scheme may get through. */
const WebLink = Type.String({ pattern: "^https?://" });

/** What the provider has told the person so far. */
export const SignInDisplay = Type.Object({
  /** The provider's name. */
  name: Text,
  /** The page to open. With `code`, the person enters that device code there. */
  link: Type.Optional(Type.Object({ url: WebLink, code: Type.Optional(Text), instructions: Type.Optional(Text) })),
  notes: Type.Array(Type.Object({ text: Text, links: Type.Array(Type.Object({ url: WebLink, label: Text })) })),
  progress: Type.Optional(Text),
});
export type SignInDisplay = Static<typeof SignInDisplay>;

export const ProviderSignIn = Type.Object({
  id: Id,
  provider: Text,
  method: SignInMethod,
  status: Type.Enum(["running", "done", "failed"]),
  /** When the server gives up. */
  expiresAt: Time,
  ...SignInDisplay.properties,
  question: Type.Optional(Type.Object({ id: Id, ...SignInQuestion.properties })),
  error: Type.Optional(Text),
});
export type ProviderSignIn = Static<typeof ProviderSignIn>;

export const ModelSetupActivity = Type.Object({
  /** Changes whenever anything else here does. */
  version: Id,
  /** Changes whenever this server may have written to pi's files. */
  filesVersion: Id,
  signIn: Nullable(ProviderSignIn),
});
export type ModelSetupActivity = Static<typeof ModelSetupActivity>;

/** Without `apiKey`, the endpoint `id` keeps the key that it has. Null or empty means that it needs none. */
const apiKey = Type.Optional(Nullable(Secret));

export const EndpointTest = Type.Object({ baseUrl: Address, apiKey, id: Type.Optional(Id) }, STRICT);
export type EndpointTest = Static<typeof EndpointTest>;

/** `baseUrl` is the address that answered, which may have gained a "/v1". */
export const EndpointListing = Type.Object({ baseUrl: Text, models: Type.Array(EndpointModel) });
export type EndpointListing = Static<typeof EndpointListing>;

export const EndpointChange = Type.Object(
  {
    id: Id,
    baseUrl: Address,
    apiKey,
    models: Type.Array(EndpointModel, { minItems: 1, maxItems: LIMITS.endpointModels }),
    /** The `version` of the endpoint that this changes. Absent for a new one. */
    replaces: Type.Optional(Id),
  },
  STRICT,
);
export type EndpointChange = Static<typeof EndpointChange>;

export const MODEL_SETUP = {
  modelSetup: command({}, ModelSetupView),
  /** Answered when the version is no longer `after`, or after a while. */
  pollModelSetup: command({ after: Type.Optional(Id) }, ModelSetupActivity),
  signInToProvider: command({ key, provider: Id, method: SignInMethod }, Type.Object({ id: Id })),
  answerSignIn: command({ key, id: Id, question: Id, answer: Secret }, Nothing),
  cancelSignIn: command({ id: Id }, Nothing),
  signOutOfProvider: command({ key, provider: Id }, Nothing),
  testEndpoint: command(EndpointTest.properties, EndpointListing),
  saveEndpoint: command({ key, ...EndpointChange.properties }, Nothing),
  removeEndpoint: command({ key, id: Id }, Nothing),
  setDefaultModel: command({ key, model: Nullable(Type.String({ minLength: 1, maxLength: 500 })) }, Nothing),
};
