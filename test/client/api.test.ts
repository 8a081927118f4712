import { expect, test } from "vitest";
import { connect } from "../../client/index.ts";
import { PIXEL } from "../support/files.ts";
import { connectTo, startServer, startSession } from "../support/pier.ts";
import { gate } from "../support/services/model.ts";
import { ask, lines } from "../support/views.ts";

test("a URL works in whichever form a person has it", async () => {
  const { url, token } = await startServer();
  const forms = [`${url}/`, ` ${url}\n`, url.toUpperCase(), `${url.replace("http", "ws")}/ws`];
  for (const form of forms) expect((await connectTo(form, `${token}\n`)).status, form).toBe("live");
  expect((await connectTo(`${url}/#token=${token}`)).status).toBe("live");

  await expect(connect({ url: "localhost:4141", token })).rejects.toThrow("must start with http");
  await expect(connect({ url })).rejects.toThrow("No token");
});

test("a command resolves once the view shows its effect", async () => {
  const { model, session } = await startSession();
  await session.rename("Named");
  expect(session.view.name).toBe("Named");

  model.reply(gate());
  await session.prompt("Go");
  expect(session.view.phase).toBe("running");
  const { id } = await session.followUp("Next");
  expect(session.view.queue.at(-1)).toMatchObject({ id, preview: "Next" });
});

test("views are plain data that is replaced, never changed", async () => {
  const { session } = await startSession();
  const seen = [];
  session.subscribe(() => seen.push([session.view, structuredClone(session.view)]));
  await ask(session, "Go");

  for (const [view, copy] of seen) expect(view).toStrictEqual(copy);
  expect(new Set(seen.map(([view]) => view)).size).toBeGreaterThan(1);
  expect(session.view).toBe(seen.at(-1)[0]);
});

test("an image reaches the model, and its item refers to its bytes", async () => {
  const { model, session } = await startSession();
  await ask(session, "Look", { images: [{ mimeType: "image/png", data: PIXEL }] });
  expect(model.context[0].content[1].image_url.url).toBe(
    `data:image/png;base64,${Buffer.from(PIXEL).toString("base64")}`,
  );
  expect(await session.fetch(session.view.items[0].content[1].data)).toEqual(PIXEL);
});

test("two handles of one session do not disturb each other", async () => {
  const { client, session } = await startSession();
  const second = await client.attach(session.id);
  session.detach();
  await expect(session.prompt("No")).rejects.toMatchObject({ code: "closed" });
  await ask(second, "Go");
  expect(lines(second)).toEqual(["user: Go", "assistant: echo: Go"]);
});

test("a prompt too large to send is refused without costing the connection", async () => {
  const { client, session } = await startSession();
  const images = [{ mimeType: "image/png", data: new Uint8Array(17 * 1024 * 1024) }];
  await expect(session.prompt("Look", { images })).rejects.toMatchObject({ code: "too_large" });
  expect(client.status).toBe("live");
});

test("close rejects what is waiting", async () => {
  const { model, client, session } = await startSession();
  model.reply(gate());
  await session.prompt("Go");
  const waiting = Promise.allSettled([session.settled(), client.list()]);
  client.close();
  expect((await waiting).map(({ reason }) => reason.code)).toEqual(["closed", "closed"]);
  expect(client.status).toBe("closed");
});
