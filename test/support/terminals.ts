/** A viewer of a terminal, who draws it as the app does. */

import unicode11 from "@xterm/addon-unicode11";
import headless from "@xterm/headless";
import { expect } from "vitest";

export function newScreen(size = { cols: 80, rows: 24 }) {
  const screen = new headless.Terminal({ ...size, allowProposedApi: true, logLevel: "off" });
  screen.loadAddon(new unicode11.Unicode11Addon());
  screen.unicode.activeVersion = "11";
  return screen;
}

/** All that can be seen of a screen, and the modes that decide what its keys send. */
export async function appearanceOf(screen) {
  await new Promise((resolve) => screen.write("", resolve));
  const { type, cursorX, cursorY, baseY } = screen.buffer.active;
  const rows = Array.from({ length: screen.rows }, (_, y) => {
    const line = screen.buffer.active.getLine(baseY + y);
    const cells = Array.from({ length: screen.cols }, (_, x) => line.getCell(x));
    return cells.map((cell) => `${cell.getChars() || " "}/${cell.getFgColor()}/${cell.getBgColor()}`).join("");
  });
  const { coreService, coreMouseService } = screen._core;
  return {
    type,
    cursorX,
    cursorY,
    rows,
    modes: screen.modes,
    hidden: coreService.isCursorHidden,
    mouse: coreMouseService.activeEncoding,
  };
}

export async function watchTerminal(session, id) {
  const viewer = {
    screen: newScreen(),
    snapshots: 0,
    /** The end of all that was sent. */
    received: "",
    text() {
      const { active } = viewer.screen.buffer;
      return Array.from({ length: active.length }, (_, y) => active.getLine(y).translateToString(true)).join("\n");
    },
    // A look reads all of the scrollback, and each that fails is described in an error.
    shows: (pattern) => expect.poll(viewer.text, { interval: 50 }).toMatch(pattern),
  };
  const output = (data) => {
    viewer.received = (viewer.received + data).slice(-100_000);
    viewer.screen.write(data);
  };
  viewer.terminal = await session.terminals.attach(id, {
    screen(data, size) {
      viewer.screen = newScreen(size);
      viewer.snapshots++;
      output(data);
    },
    output,
    ended: (exitCode) => Object.assign(viewer, { exitCode }),
  });
  await expect.poll(() => viewer.snapshots).toBeGreaterThan(0);
  return viewer;
}
