/** Reads what a build's entry points export: values, types, wire schemas and limits. */

import { join } from "node:path";
import { put, temporaryDirectory } from "../../files.ts";
import { load, manifestOf } from "../builds.ts";
import { describeDeclarations } from "./declarations.ts";

/** Programs make the values of these types, and of each whose name ends in "Options". They receive all others. */
const GIVEN_TYPES = new Set([
  "Activation",
  "Answer",
  "Authenticate",
  "ChannelMessage",
  "ChannelPlugin",
  "ClientMessage",
  "CommandName",
  "Conversation",
  "Features",
  "Grant",
  "Image",
  "MediaPart",
  "OutboxStorage",
  "Params",
  "Part",
  "ToolProvider",
]);

function isGiven(name) {
  return GIVEN_TYPES.has(name) || name.endsWith("Options");
}

/** The path of each entry point's declarations, by its name. */
function entryPoints(build) {
  const entries = Object.entries(manifestOf(build).exports).filter(([, target]) => target.types);
  return Object.fromEntries(entries.map(([path, { types }]) => [`pi-pier${path.slice(1)}`, join(build.root, types)]));
}

export function readTypes(build) {
  const files = entryPoints(build);
  // These two take a command's name, and have a structure only once they are given one.
  const protocol = JSON.stringify(files["pi-pier/protocol"].replace(/\.d\.ts$/, ".js"));
  const source = `
    import type * as protocol from ${protocol};
    export type Params = { [Name in protocol.CommandName]?: protocol.Params<Name> };
    export type Result = { [Name in protocol.CommandName]: protocol.Result<Name> };`;
  const commands = put(temporaryDirectory(), "commands.d.mts", source);
  return describeDeclarations(build.root, { ...files, "each command": commands }, isGiven);
}

export function readValues(build) {
  const exact = {};
  for (const entry of Object.keys(entryPoints(build))) {
    for (const [name, value] of Object.entries(load(build, entry))) exact[`typeof ${entry}: ${name}`] = typeof value;
  }
  return { exact };
}

/**
 * The members that real objects have. Only those that `types` declares count, since a member that is private to
 * TypeScript is still there at run time.
 *
 * @param objects One of each type, by its entry point and name.
 */
export function readMembers(objects, { received, definitions }) {
  const names = Object.entries(objects).flatMap(([type, object]) => {
    const declared = Object.keys(definitions[received[type].$ref].properties);
    return declared.filter((member) => member in object).map((member) => `${type}.${member}`);
  });
  return { names };
}

export function readWire(build) {
  const { COMMANDS, ...exported } = load(build, "pi-pier/protocol");
  const part = { given: {}, received: {} };
  for (const [name, { params, result }] of Object.entries(COMMANDS)) {
    part.given[`${name}: params`] = params;
    part.received[`${name}: result`] = result;
  }
  for (const [name, value] of Object.entries(exported)) {
    // Typebox marks its schemas with this.
    if (value["~kind"]) part[isGiven(name) ? "given" : "received"][name] = value;
  }
  return JSON.parse(JSON.stringify(part));
}

export function readConstants(build) {
  const { CLOSE_CODES, FLOW, HELLO, LIMITS, TIMING, shouldReconnect } = load(build, "pi-pier/protocol");
  const { CHANNEL_PLUGIN_API_VERSION } = load(build, "pi-pier/channels");
  const { helloMs, clientSilenceMs, stallMs, heartbeatMs } = TIMING;
  const { lowWaterBytes, rawBacklogBytes } = FLOW;
  const closings = Object.entries(CLOSE_CODES).map(([name, code]) => [
    `CLOSE_CODES.${name}`,
    { code, reconnects: shouldReconnect(code) },
  ]);
  return {
    exact: { ...Object.fromEntries(closings), HELLO, CHANNEL_PLUGIN_API_VERSION },
    atLeast: { ...LIMITS, helloMs, clientSilenceMs, stallMs, lowWaterBytes, rawBacklogBytes },
    // A released client takes a longer silence for a lost connection.
    atMost: { heartbeatMs },
  };
}
