/** The server's options, and the checks that explain a mistake in them. */

import { existsSync } from "node:fs";
import { type Duration, toMs } from "../local/duration.ts";
import { defaultDataDir, expandPath } from "../local/paths.ts";
import type { Approvals } from "../protocol/snapshot.ts";
import type { Authenticate } from "./access/principal.ts";
import { type AccountSettings, toAccountSettings } from "./accounts/settings.ts";
import type { ModelEndpoint, PiOptions } from "./agent/setup/options.ts";
import type { ChannelOptions } from "./channels/plugin.ts";
import { LONGEST_TIMER_MS } from "./common/clock.ts";
import { toDomain } from "./common/domains.ts";
import { misconfigured } from "./common/errors.ts";
import { SHORTEST_SECRET, takeSecret } from "./common/secrets.ts";

export interface ServerOptions extends PiOptions {
  /** The address to bind. Default: 127.0.0.1. */
  host?: string | undefined;
  /** Default: 4141. 0 picks a free port. */
  port?: number | undefined;
  /** Holds the database and the owner token. Default: ~/.pier. */
  dataDir?: string | undefined;
  /** A PostgreSQL URL, to use in place of the data directory's SQLite. */
  database?: string | undefined;
  /** The URL of NATS, or several separated by commas. Setting this makes the server one node of a cluster. */
  nats?: string | undefined;
  /** How long a dead node keeps its sessions. Default: 10 seconds. */
  lease?: Duration | undefined;
  /** Keeps everything in memory, and uses no data directory. For tests. */
  inMemory?: boolean | undefined;
  /** Chat platforms whose conversations become sessions. */
  channels?: ChannelOptions | undefined;
  /** A URL that is posted to when a session waits, finishes, fails or reaches its cap. */
  webhook?: string | undefined;
  /** Signs those posts. Default: PIER_WEBHOOK_SECRET, or else the one in the data directory. */
  webhookSecret?: string | undefined;
  /** Lets in the host app's own users. */
  authenticate?: Authenticate | undefined;
  /** Sessions run in these directories or below them. Default: the current directory. */
  workspaces?: readonly string[] | undefined;
  /** Lets the owner add any other directory as a workspace, as `pier serve` does. Default: false. */
  editableWorkspaces?: boolean | undefined;
  /** Web apps on these origins may use the server. */
  allowOrigins?: readonly string[] | undefined;
  /** The URL at which people reach the server through a proxy. It gives the host, the origin and the base path. */
  publicUrl?: string | undefined;
  /** The path of a PEM certificate, with which the server speaks TLS itself. */
  tlsCert?: string | undefined;
  /** The path of that certificate's key. */
  tlsKey?: string | undefined;
  /** For sessions with no setting of their own. Default: "off". */
  approvals?: Approvals | undefined;
  /** Load each project's `.pi/`, whether or not it is trusted in pi. */
  approve?: boolean | undefined;
  /** A run that was interrupted less than this long ago is resumed automatically. Default: no run is resumed. */
  resumeWithin?: Duration | undefined;
  /** How long `drain` lets runs go on. Default: 8 seconds, which is within the 10 seconds that Docker allows. */
  grace?: Duration | undefined;
  /** How long a session's agent stays in memory after its last change, or "never". Default: 5 minutes. */
  unloadAfter?: Duration | undefined;
  /** Runs agents in worker processes, as `pier serve` does. Default: in this process. */
  workers?: boolean | undefined;
  /** The most worker processes, at least 2. Default: as many as fit in half of the memory. */
  maxWorkers?: number | undefined;
  /** Runs sessions only in sandboxes. It needs `workers`. */
  sandbox?: boolean | undefined;
  /** The domains that every sandbox may reach, such as "registry.npmjs.org" or "*.github.com". */
  allowDomains?: readonly string[] | undefined;
  /** False takes `!`, terminals and the file commands away from everybody. Default: true. */
  directAccess?: boolean | undefined;
  /** The issuer's URL of an OpenID Connect provider, at which the people whom an admin has listed sign on. */
  oidcIssuer?: string | undefined;
  oidcClientId?: string | undefined;
  /** Default: PIER_OIDC_CLIENT_SECRET. A public client has none. */
  oidcClientSecret?: string | undefined;
  /** False takes no checkpoints around turns, so a turn's files cannot be rewound or reviewed. Default: true. */
  checkpoints?: boolean | undefined;
  /** Default: 20,000. */
  maxConnections?: number | undefined;
  /** The owner token. Default: PIER_TOKEN, or else the one in the data directory. */
  token?: string | undefined;
  /** Logs go to stderr. Default: "warn". */
  logLevel?: LogLevel | undefined;
}

export const LOG_LEVELS = ["silent", "error", "warn", "info", "debug"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export interface ClusterSettings {
  database: string;
  nats: string | undefined;
  leaseMs: number;
}

export interface Settings {
  cluster: ClusterSettings | undefined;
  host: string;
  port: number;
  /** Undefined for a server that keeps everything in memory. */
  dataDir: string | undefined;
  authenticate: Authenticate | undefined;
  channels: ChannelOptions | undefined;
  webhook: { url: URL; secret: string | undefined } | undefined;
  pi: PiOptions;
  workspaces: string[];
  editableWorkspaces: boolean;
  allowOrigins: string[];
  publicUrl: URL | undefined;
  tlsCert: string | undefined;
  tlsKey: string | undefined;
  approvals: Approvals;
  approve: boolean;
  resumeWithinMs: number | undefined;
  graceMs: number;
  /** Infinite for "never". */
  unloadAfterMs: number | undefined;
  /** Undefined if the agents run in this process. */
  workers: { max: number | undefined } | undefined;
  sandbox: boolean;
  allowDomains: string[];
  directAccess: boolean;
  accounts: AccountSettings;
  checkpoints: boolean;
  maxConnections: number;
  token: string | undefined;
  logLevel: LogLevel;
  endpoint: ModelEndpoint | undefined;
}

export function resolveOptions(options: ServerOptions): Settings {
  const tokenInEnvironment = takeSecret("PIER_TOKEN");
  return {
    cluster: toCluster(options),
    host: toBindAddress(options.host),
    port: options.port ?? 4141,
    dataDir: options.inMemory ? undefined : expandPath(options.dataDir ?? defaultDataDir()),
    authenticate: options.authenticate,
    channels: options.channels,
    webhook: toWebhook(options),
    pi: {
      ...options,
      extensions: options.extensions?.map((one) => (typeof one === "string" ? existing(one, "extension") : one)),
      skills: options.skills?.map((path) => existing(path, "skill")),
    },
    workspaces: (options.workspaces?.length ? options.workspaces : ["."]).map((path) => expandPath(path)),
    editableWorkspaces: options.editableWorkspaces === true,
    allowOrigins: (options.allowOrigins ?? []).map(toOrigin),
    publicUrl: options.publicUrl ? toPublicUrl(options.publicUrl) : undefined,
    tlsCert: options.tlsCert,
    tlsKey: options.tlsKey,
    approvals: toApprovals(options.approvals ?? "off"),
    approve: options.approve ?? false,
    resumeWithinMs: options.resumeWithin === undefined ? undefined : toMs(options.resumeWithin, "--resume-within"),
    graceMs: toGraceMs(options.grace),
    unloadAfterMs: options.unloadAfter === undefined ? undefined : toUnloadMs(options.unloadAfter),
    workers: toWorkers(options),
    sandbox: options.sandbox ?? false,
    allowDomains: (options.allowDomains ?? []).map(toAllowedDomain),
    directAccess: options.directAccess ?? true,
    accounts: toAccountSettings(options),
    checkpoints: options.checkpoints ?? true,
    maxConnections: options.maxConnections ?? 20_000,
    token: options.token?.trim() || tokenInEnvironment,
    logLevel: options.logLevel ?? "warn",
    endpoint: readEndpoint(),
  };
}

/** The error messages do not repeat the URL, which often is a secret too. */
function toWebhook({ webhook, webhookSecret }: ServerOptions): Settings["webhook"] {
  takeSecret("PIER_WEBHOOK");
  const secretInEnvironment = takeSecret("PIER_WEBHOOK_SECRET");
  if (!webhook?.trim()) return undefined;
  const url = parseWebUrl(webhook);
  if (!url || url.username || url.password)
    throw misconfigured("--webhook must be an http or https URL, with no user in it.");
  const secret = webhookSecret?.trim() || secretInEnvironment;
  if (secret !== undefined && secret.length < SHORTEST_SECRET) {
    throw misconfigured(`PIER_WEBHOOK_SECRET must have at least ${SHORTEST_SECRET} characters.`);
  }
  return { url, secret };
}

export function toGraceMs(grace: Duration | undefined): number {
  return toMs(grace ?? "8s", "--grace");
}

function toUnloadMs(time: Duration): number {
  if (String(time).trim().toLowerCase() === "never") return Number.POSITIVE_INFINITY;
  return Math.min(toMs(time, "--unload-after"), LONGEST_TIMER_MS);
}

function toWorkers({
  workers,
  maxWorkers: max,
  customTools,
  extensions,
  modelRuntime,
  sandbox,
}: ServerOptions): Settings["workers"] {
  if (!workers && sandbox) throw misconfigured("sandbox needs workers: true.");
  if (!workers && max !== undefined) throw misconfigured("maxWorkers needs workers: true.");
  if (!workers) return undefined;
  if (max !== undefined && !(Number.isInteger(max) && max >= 2)) {
    throw misconfigured("--max-workers must be at least 2: one to share, and one for a session that has extensions.");
  }
  const notPlain = [
    customTools?.length && "customTools",
    extensions?.some((extension) => typeof extension !== "string") && "an extension that is a function",
    modelRuntime && "modelRuntime",
  ].find(Boolean);
  if (notPlain) {
    const advice = "Put it in an extension's file and give that path in extensions, or leave workers out.";
    throw misconfigured(
      `workers: true cannot be combined with ${notPlain}, which cannot cross to another process. ${advice}`,
    );
  }
  return { max };
}

function toCluster({ database, nats, lease = "10s", inMemory }: ServerOptions): ClusterSettings | undefined {
  // These variables hold passwords, so they are removed from the environment.
  for (const name of ["PIER_DATABASE", "PIER_NATS"]) takeSecret(name);
  if (!database?.trim() && nats?.trim())
    throw misconfigured("--nats needs --database, since nodes share their sessions through PostgreSQL.");
  if (!database?.trim()) return undefined;
  if (inMemory) throw misconfigured("Give either database or inMemory.");

  const urls = nats?.split(",").flatMap((url) => url.trim() || []) ?? [];
  if (!urls.every((url) => /^(nats|tls):\/\/./i.test(url) && URL.canParse(url))) {
    throw misconfigured("--nats must be a URL such as nats://127.0.0.1:4222, or several with commas between.");
  }
  const leaseMs = toMs(lease, "--lease");
  if (leaseMs < 1000 || leaseMs > 3_600_000) throw misconfigured("--lease must be from 1s to 1h.");
  return { database: toDatabaseUrl(database, "--database"), nats: urls.join(",") || undefined, leaseMs };
}

/** The error message does not repeat the URL, which may hold a password. */
export function toDatabaseUrl(text: string, flag: string): string {
  const url = text
    .trim()
    .replace(/^postgres(ql)?:/i, "postgres:")
    .replace(/(\/\/[^/]*\/[^/?]+)\/(?=$|\?)/, "$1");
  if (url.startsWith("postgres://")) return url;
  throw misconfigured(`${flag} must be a URL such as postgres://user:password@127.0.0.1/pier.`);
}

/** Resolves a path against the process's current directory. pi would resolve it against each session's directory. */
function existing(path: string, what: string): string {
  const absolute = expandPath(path);
  if (existsSync(absolute)) return absolute;
  throw misconfigured(`There is no ${what} at ${absolute}.`);
}

function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function readEndpoint(): ModelEndpoint | undefined {
  const apiKey = takeSecret("OPENAI_COMPATIBLE_API_KEY");
  const baseUrl = variable("OPENAI_COMPATIBLE_BASE_URL");
  const model = variable("OPENAI_COMPATIBLE_MODEL");
  const authHeader = variable("OPENAI_COMPATIBLE_AUTH_HEADER")?.toLowerCase() ?? "authorization";
  if (!baseUrl && !model) return undefined;

  const url = parseWebUrl(baseUrl ?? "");
  if (!url) {
    throw misconfigured("OPENAI_COMPATIBLE_BASE_URL must be an http or https URL, such as http://127.0.0.1:11434/v1.");
  }
  if (!model) throw misconfigured("OPENAI_COMPATIBLE_BASE_URL is set, so OPENAI_COMPATIBLE_MODEL must name the model.");
  if (authHeader !== "authorization" && authHeader !== "api-key") {
    throw misconfigured('OPENAI_COMPATIBLE_AUTH_HEADER must be "authorization" or "api-key".');
  }
  // Providers' pages often show the full route.
  url.pathname = url.pathname.replace(/(\/chat\/completions)?\/*$/, "");
  return { baseUrl: url.href, model, apiKey, authHeader };
}

/** A blank host, as from an unset shell variable, means loopback. Passed on as it is, it would bind every interface. */
export function toBindAddress(host: string | undefined): string {
  return host?.trim().replace(/^\[(.*)\]$/, "$1") || "127.0.0.1";
}

function toAllowedDomain(text: string): string {
  const domain = toDomain(text);
  if (domain !== undefined) return domain;
  throw misconfigured(
    `${JSON.stringify(text)} will not do for --allow-domain. Give one such as registry.npmjs.org or *.github.com.`,
  );
}

/** Spells an origin as browsers send it. */
function toOrigin(text: string): string {
  const url = parseWebUrl(text);
  if (url?.pathname !== "/" || url.hostname.includes("*")) {
    const example = "a scheme, a host and perhaps a port, such as http://localhost:5173";
    throw misconfigured(`${JSON.stringify(text)} is not an origin. Give ${example}.`);
  }
  return url.origin;
}

/** The result ends in exactly one slash. */
function toPublicUrl(text: string): URL {
  const url = parseWebUrl(text);
  if (!url || url.username || url.search || url.hash || url.hostname.includes("*")) {
    const example = "a scheme, a host and perhaps a port and a path, such as https://example.com/pier/";
    throw misconfigured(`${JSON.stringify(text)} will not do for --public-url. Give ${example}.`);
  }
  return new URL(url.origin + url.pathname.replace(/\/*$/, "/"));
}

/** A misspelling is refused, so that it cannot silently turn approvals off. */
function toApprovals(text: string): Approvals {
  if (text === "off" || text === "ask") return text;
  throw misconfigured(`approvals must be "off" or "ask", not ${JSON.stringify(text)}.`);
}

function parseWebUrl(text: string): URL | undefined {
  const url = URL.parse(text);
  return url?.protocol === "http:" || url?.protocol === "https:" ? url : undefined;
}
