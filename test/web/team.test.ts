import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CLIENT, startProvider } from "../support/services/oidc.ts";
import { reservePort } from "../support/services/ports.ts";
import { startTeam } from "../support/team.ts";
import { ask } from "../support/views.ts";
import {
  button,
  describeInBrowser,
  dialog,
  newProfile,
  openTab,
  promptBox,
  send,
  shows,
  sidebar,
} from "../support/web/browser.ts";
import { checkScreen, chooseInMenu, LOOKS } from "../support/web/looks.ts";

async function openTeam(page) {
  await page.keyboard.press("Control+k");
  await page.getByRole("option", { name: /^Team, usage/ }).click();
  return dialog(page, "Team");
}

describeInBrowser("a team", () => {
  test("an admin adds a person, who signs in, works, shares, and is removed", async () => {
    const { host, add } = await startTeam();
    const bob = await add("Bob");
    const admins = await openTab(`${host.url}/#token=${host.token}`);
    await promptBox(admins).waitFor();
    const team = await openTeam(admins);
    await button(team, "Add a person").click();
    await team.getByLabel("Name").fill("bob");
    await team.getByRole("combobox", { name: /^Is/ }).selectOption("trusted");
    await team.getByRole("checkbox", { name: host.workspace }).check();
    await button(team, "Add").click();
    await team.getByRole("alert").getByText("There is a user Bob already").waitFor();
    await team.getByLabel("Name").fill("<b>Ann</b>");
    await button(team, "Add").click();

    const anns = await openTab(await team.getByLabel("New link").inputValue());
    await anns.getByLabel(/^Notify/).uncheck();
    await button(anns, "Sign in").click();
    await send(anns, "Hello");
    await shows(anns, "echo: Hello");
    await anns.keyboard.press("Control+k");
    expect(await anns.getByRole("option").allTextContents()).not.toContain("Set up models");
    await anns.getByRole("option", { name: /^Share/ }).click();
    await anns.getByRole("combobox", { name: /^With/ }).selectOption({ label: "Bob" });
    await button(dialog(anns, "Share this session"), "Share").click();

    const bobs = await openTab(`${host.url}/#token=${bob.token}`);
    await sidebar(bobs)
      .getByRole("link", { name: /Hello.*<b>Ann<\/b>'s/ })
      .click();
    await bobs.getByText("You are watching.").waitFor();
    await anns.getByLabel("They can").selectOption("driver");
    await anns.getByText("can run any command as the server's user").waitFor();
    await button(dialog(anns, "Share this session"), "Share").click();
    await bobs.getByText("You are watching.").waitFor({ state: "hidden" });
    await send(bobs, "From Bob");
    await shows(bobs, "echo: From Bob");
    await button(anns, "Stop sharing with Bob").click();
    await bobs.getByText("is no longer shared with you").waitFor();

    await button(team, "Remove").click();
    await button(dialog(admins, /^Remove/), "Remove").click();
    await anns.getByText("Your account was removed.").first().waitFor();
    await sidebar(admins).getByText("Hello").waitFor();
  });

  test("a sign-in link says whom it replaces, each person has drafts of their own, and a spent budget is told", async () => {
    const { host, admin, add } = await startTeam();
    const ann = await add("Ann", { budget: 0 });
    const page = await openTab(`${host.url}/#token=${host.token}`);
    await promptBox(page).fill("The owner's draft");
    await page.goto((await admin.team.invite(ann.id)).url);
    await page.getByRole("heading", { name: "Sign in as Ann" }).waitFor();
    await page.getByText("This browser is signed in already.").waitFor();
    await page.getByLabel(/^Notify/).uncheck();
    await button(page, "Sign in").click();
    expect(await promptBox(page).inputValue()).toBe("");
    await page.getByText("This month's budget is spent.").waitFor();

    await page.goto(`${host.url}/#token=${host.token}`);
    await expect.poll(() => promptBox(page).inputValue()).toBe("The owner's draft");
  });

  test("single sign-on returns to the session that was asked for, and says who is not listed", async () => {
    const port = await reservePort();
    const provider = await startProvider(`http://127.0.0.1:${port}/`);
    const client = { oidcIssuer: provider.issuer, oidcClientId: CLIENT.id, oidcClientSecret: CLIENT.secret };
    const { admin, host } = await startTeam({ port, ...client });
    const session = await admin.create();
    await ask(session, "For the team");
    await admin.team.share(session.id, "team", "viewer");
    provider.person = { sub: "1", email: "ann@example.com", email_verified: true, name: "Ann" };

    const page = await openTab(`${host.url}/#session=${session.id}`, await newProfile({ expected: /status of 403/ }));
    await button(page, /^Sign in with/).click();
    await page.getByRole("alert").getByText("ann@example.com is not on this server's list").waitFor();
    await admin.team.listDomain("example.com");
    await button(page, /^Sign in with/).click();
    await shows(page, "echo: For the team");
    expect(page.url()).toBe(`${host.url}/#session=${session.id}`);

    await button(page, "Pair a phone").click();
    await page.getByText("A token for a script").click();
    await page.getByLabel("Its name").fill("CI");
    await button(page, "Make a token").click();
    const script = await host.connect({ token: await page.getByLabel("New token").inputValue() });
    expect(script.access).toMatchObject({ user: { name: "Ann" }, expiresAt: expect.any(Number) });
  });

  test.each(LOOKS)(
    "%s, on a %s: its screens pass axe and fit, and the usage downloads",
    async (colorScheme, device, size) => {
      const { admin, add, host } = await startTeam();
      for (const client of [await add("Ann", { budget: 50 }), admin])
        await ask(await client.create({ model: "paid/small" }), "Go");
      const page = await openTab(`${host.url}/#token=${host.token}`, await newProfile({ ...size, colorScheme }));
      const check = (name) => checkScreen(page, colorScheme, device, `team-${name}`);
      await chooseInMenu(page, /^Share/);
      await page.getByLabel("They can").waitFor();
      await check("share");
      await page.keyboard.press("Escape");

      const team = await openTeam(page);
      await team.getByText("$10.00 of $50.00 this month").waitFor();
      await check("people");
      await button(team, "Manage Ann").click();
      await button(team, "Change rights").click();
      await check("rights");
      await button(team, "Usage").click();
      await team.getByRole("row", { name: "Ann 15 $10.00" }).waitFor();
      await check("usage");
      const [file] = await Promise.all([page.waitForEvent("download"), button(team, "Download CSV").click()]);
      expect(readFileSync(await file.path(), "utf8")).toContain(",Ann,paid/small,10,5,0,0,10.000000");
      await button(team, "Audit log").click();
      await team.getByText("made the token A script for Ann").waitFor();
      await check("audit");
    },
  );
});
