/** Checks a screen in each theme and at each size. PIER_TEST_PICTURES names a folder for a picture of each. */

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { SOAKING } from "../soak.ts";
import { axeFindings, button, drawn, PHONE } from "./browser.ts";

const DESK = { viewport: { width: 1360, height: 860 } };
const ALL = [
  ["light", "desk", DESK],
  ["dark", "phone", PHONE],
  ["dark", "desk", DESK],
  ["light", "phone", PHONE],
];
/** A phone has every check that a desk has, and some of its own. */
export const LOOKS = SOAKING || process.env.PIER_TEST_PICTURES ? ALL : [["dark", "phone", PHONE]];

export async function checkScreen(page, colorScheme, device, name) {
  await drawn(page);
  const folder = process.env.PIER_TEST_PICTURES;
  if (folder) mkdirSync(folder, { recursive: true });
  if (folder) await page.screenshot({ path: join(folder, `${device}-${colorScheme}-${name}.png`) });
  expect.soft(await axeFindings(page), name).toEqual([]);
  if (device === "phone") expect.soft(await misfits(page), name).toEqual([]);
}

export async function chooseInMenu(page, name) {
  await button(page, "Session menu").click();
  await page.getByRole("option", { name }).click();
}

/** Controls that are too small for a finger, and whatever makes the page scroll sideways. */
function misfits(page) {
  return page.evaluate(() => {
    const root = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
    const controls = [
      ...root.querySelectorAll("button, a:not(.markdown a), select, textarea, summary, input:not([type=checkbox])"),
      // A line of a diff is as tall as its text, and xterm.js hides the field that takes its keys.
    ].filter((control) => !control.matches(".diff-number, .xterm-helper-textarea"));
    const small = controls.filter((control) => {
      const { width, height, right } = control.getBoundingClientRect();
      return width > 0 && (width < 43.5 || height < 43.5 || right > innerWidth);
    });
    return [
      ...small.map((one) => one.outerHTML.slice(0, 120)),
      ...(document.body.scrollWidth > innerWidth ? ["the page"] : []),
    ];
  });
}
