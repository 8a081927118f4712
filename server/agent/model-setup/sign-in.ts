/** Runs pi's own login for a provider, with the server passing on what is shown and asked. */

import { randomUUID } from "node:crypto";
import {
  type AuthEvent,
  type AuthInteraction,
  type AuthPrompt,
  type Credential,
  InMemoryCredentialStore,
  type Provider,
} from "@earendil-works/pi-ai";
import { CredentialSynchronizationError, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { SignInDisplay, SignInMethod, SignInQuestion } from "../../../protocol/model-setup.ts";
import { hideSecrets } from "../../common/api-key.ts";
import type { Host } from "../port/host.ts";
import { CATALOGUE_MS } from "../setup/models.ts";
import { saveCredential } from "./credentials.ts";
import { AUTH_FILE, SETTINGS_FILE } from "./pi-file.ts";
import { methodsOf } from "./view.ts";

/** A shorter answer is no secret, and hiding it would garble ordinary words. */
const SHORTEST_SECRET = 4;
const KEPT_NOTES = 10;
const ERROR_LENGTH = 1000;

export async function signIn(
  runtime: ModelRuntime,
  { provider: id, method }: { provider: string; method: SignInMethod },
  host: Host,
  signal: AbortSignal,
): Promise<void> {
  const provider = runtime.getProvider(id);
  if (!provider) throw new PierError("not_found", `pi has no provider ${JSON.stringify(id)}.`);
  if (!methodsOf(provider).some((offered) => offered.method === method)) {
    const way = method === "oauth" ? "an account" : "a key";
    throw new PierError("invalid_request", `You cannot sign in to ${provider.name} with ${way}.`);
  }
  // Checked now, so that nobody goes through the provider's pages for a credential that cannot be saved.
  AUTH_FILE.assertWritable();

  const interaction = new Interaction(provider.name, host, signal);
  const device = new DeviceId();
  const credential = await login(provider, method, interaction, device);
  if (credential.type === "api_key" && credential.key === "") {
    throw new PierError("invalid_request", "No key was entered, so nothing was saved.");
  }
  signal.throwIfAborted();
  await saveCredential(id, credential);
  await device.saveIfNew();

  // Some providers tell which models an account has only once it is signed in.
  interaction.notify({ type: "progress", message: "Reading the provider's models…" });
  const limit = AbortSignal.any([signal, AbortSignal.timeout(CATALOGUE_MS)]);
  await runtime.refresh({ providers: [id], signal: limit }).catch(() => {});
}

/** The login gets a runtime that stores nothing, since pi would save a key without escaping it. */
async function login(
  provider: Provider,
  method: SignInMethod,
  interaction: Interaction,
  device: DeviceId,
): Promise<Credential> {
  const credentials = new InMemoryCredentialStore();
  const runtime = await ModelRuntime.create({ credentials, modelsPath: null, refreshOnCreate: false });
  try {
    runtime.registerNativeProvider(provider);
    return await runtime.login(provider.id, method, interaction, { getDeviceId: () => device.get() });
  } catch (error) {
    // The login itself worked. Only this runtime, which is thrown away, could not list the models afterwards.
    if (error instanceof CredentialSynchronizationError && error.credential) return error.credential;
    // The error gets no `cause`, which could carry a secret into the log.
    throw new PierError("invalid_request", interaction.hideSecrets(messageOf(error)).slice(0, ERROR_LENGTH));
  } finally {
    void runtime.dispose();
  }
}

/** Its functions are properties, because pi copies the object with a spread. */
class Interaction implements AuthInteraction {
  private readonly display: SignInDisplay;
  private readonly secrets: string[] = [];

  constructor(
    name: string,
    private readonly host: Host,
    readonly signal: AbortSignal,
  ) {
    this.display = { name, notes: [] };
    this.show();
  }

  readonly prompt = async (prompt: AuthPrompt): Promise<string> => {
    const withdrawn = AbortSignal.any(prompt.signal ? [this.signal, prompt.signal] : [this.signal]);
    const answer = await this.host.endpoint.request("askForSignIn", { question: this.toQuestion(prompt) }, withdrawn);
    // An extension's login can ask only for text, so anything that is typed may be a secret.
    if (prompt.type !== "select") this.secrets.push(answer, ...(URL.parse(answer)?.searchParams.getAll("code") ?? []));
    return answer;
  };

  readonly notify = (event: AuthEvent): void => {
    const { display } = this;
    if (event.type === "progress") {
      display.progress = this.hideSecrets(event.message);
    } else if (event.type === "info") {
      const links = (event.links ?? []).flatMap(({ url, label = url }) => (isWeb(url) ? { url, label } : []));
      display.notes = [...display.notes, { text: this.hideSecrets(event.message), links }].slice(-KEPT_NOTES);
    } else {
      const link =
        event.type === "auth_url"
          ? { url: event.url, instructions: event.instructions }
          : { url: event.verificationUri, code: event.userCode };
      if (!isWeb(link.url)) throw new Error("The provider gave a sign-in link that is not a web address.");
      display.link = link;
      display.progress = undefined;
    }
    this.show();
  };

  hideSecrets(text: string): string {
    const secrets = this.secrets.filter(({ length }) => length >= SHORTEST_SECRET);
    return hideSecrets(String(text), secrets);
  }

  private toQuestion(prompt: AuthPrompt): SignInQuestion {
    const text = this.hideSecrets(prompt.message);
    if (prompt.type !== "select") return { kind: prompt.type, text, placeholder: prompt.placeholder };
    const options = prompt.options.map(({ id, label, description }) => ({ id, label, description }));
    return { kind: "select", text, options };
  }

  private show(): void {
    // This fails only if the port has closed, and then `signal` ends the login.
    this.host.endpoint.request("showSignIn", { display: { ...this.display } }).catch(() => {});
  }
}

/** Some providers want an id for this installation of pi. It is in pi's settings, and is made at its first use. */
class DeviceId {
  private made: string | undefined;

  get(): string {
    const saved = SETTINGS_FILE.read().get("deviceId");
    if (typeof saved === "string" && saved !== "") return saved;
    this.made ??= randomUUID();
    return this.made;
  }

  /** The sign-in has worked by now, so a settings file that cannot be written does not fail it. */
  async saveIfNew(): Promise<void> {
    if (this.made) await SETTINGS_FILE.change((json) => json.set(["deviceId"], this.made)).catch(() => {});
  }
}

function isWeb(url: string): boolean {
  return /^https?:\/\//.test(url);
}
