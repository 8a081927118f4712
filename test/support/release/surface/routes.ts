/** Reads a running server's routes, sockets and commands, and finds the least role of each by trying it. */

import { message, signed } from "../../chat.ts";
import { http } from "../../http.ts";
import { greet, upgradeStatus } from "../../raw.ts";

/** A least role is recorded as its place in this list. */
const CALLERS = ["anybody", "viewer", "driver", "owner"];
const OWNER = CALLERS.indexOf("owner");

/** `tokens` are by role, and the guests' are for `session`. `channel` is the id of one of the server's webhooks. */
export async function readRoutes({ url, tokens, session, commands, channel }) {
  const headersOf = (caller) => (tokens[caller] ? { authorization: `Bearer ${tokens[caller]}` } : {});
  const part = { names: [], atMost: {}, given: {}, received: {} };
  const noteLeastRole = (name, rank) => {
    part.atMost[`${name}: least role, of ${CALLERS.join(" < ")}`] = rank;
  };

  const { body: description } = await http(`${url}/openapi.json`, { headers: headersOf("owner") });
  for (const [path, operations] of Object.entries(description.paths)) {
    for (const [verb, operation] of Object.entries(operations)) {
      const method = verb.toUpperCase();
      const address = url + path.replace("{id}", session).replace(/\{\w+\}/g, "none");
      const admits = async (caller) => ![401, 403].includes(await statusOf(address, method, headersOf(caller)));
      describeOperation(part, `${method} ${path}`, operation);
      // The owner is not tried, since that would delete the session. The description shows that the route exists.
      noteLeastRole(`${method} ${path}`, (await firstAdmitted(CALLERS.slice(0, OWNER), admits)) ?? OWNER);
    }
  }

  // The description leaves these out.
  for (const [path, status] of Object.entries({ "/": 200, "/ws?check": 204 })) {
    const admits = async (caller) => (await statusOf(url + path, "GET", headersOf(caller))) === status;
    noteLeastRole(`GET ${path}`, await firstAdmitted(CALLERS, admits));
  }
  for (const path of ["/ws", "/ws/pi-v1", "/ws/pi-rpc"]) {
    const admits = async (caller) => (await upgradeStatus(url + path, headersOf(caller))) === 101;
    noteLeastRole(`socket ${path}`, await firstAdmitted(CALLERS, admits));
  }
  if (await takesChatMessages(url, channel)) part.names.push("POST /channels/{plugin}");

  const guests = {
    viewer: await greet({ url, token: tokens.viewer }),
    driver: await greet({ url, token: tokens.driver }),
  };
  for (const [name, { params }] of Object.entries(commands)) {
    const sample = { ...sampleOf(params), ...(params.properties.session && { session }) };
    const admits = async (caller) =>
      caller in guests && (await guests[caller].request(name, sample)).error?.code !== "forbidden";
    noteLeastRole(`command ${name}`, (await firstAdmitted(CALLERS, admits)) ?? OWNER);
  }

  const { body: figures } = await http(`${url}/metrics`, { headers: headersOf("owner") });
  for (const [, figure] of figures.matchAll(/^# TYPE (pier_.+)/gm)) part.names.push(`metric ${figure}`);
  return part;
}

function describeOperation(part, route, { operationId, parameters = [], requestBody, responses }) {
  part.names.push(`${route}: operation ${operationId}`);
  for (const place of ["query", "header"]) {
    const fields = parameters.filter((parameter) => parameter.in === place);
    part.given[`${route}: ${place}`] = {
      type: "object",
      properties: Object.fromEntries(fields.map(({ name, schema }) => [name, schema])),
      required: fields.filter(({ required }) => required).map(({ name }) => name),
    };
  }
  for (const [type, { schema }] of Object.entries(requestBody?.content ?? {})) {
    part.given[`${route}: body ${type}`] = schema;
  }
  for (const [status, { content = {} }] of Object.entries(responses)) {
    part.names.push(`${route}: status ${status}`);
    for (const [type, { schema }] of Object.entries(content)) part.received[`${route}: ${status} ${type}`] = schema;
  }
}

/** The caller's place in the list, or undefined if none is admitted. */
async function firstAdmitted(callers, admits) {
  for (const [rank, caller] of callers.entries()) {
    if (await admits(caller)) return rank;
  }
  return undefined;
}

/** Does not wait for the body, since a stream of events has no end. */
async function statusOf(address, method, headers) {
  const response = await fetch(address, { method, headers });
  await response.body?.cancel();
  return response.status;
}

async function takesChatMessages(url, channel) {
  // It does not name the bot, so no reply is sent.
  const body = JSON.stringify(message("Between ourselves"));
  return (await http(`${url}/channels/${channel}`, { method: "POST", headers: signed(body), body })).status === 200;
}

/** Valid params, since a server may check them before the role. */
function sampleOf(schema) {
  if (schema.anyOf) return sampleOf(schema.anyOf[0]);
  if (schema.enum) return schema.enum[0];
  if (schema.type !== "object")
    return { string: "true", boolean: false, array: [], integer: 1, number: 1 }[schema.type];
  return Object.fromEntries((schema.required ?? []).map((name) => [name, sampleOf(schema.properties[name])]));
}
