/** `npm run bench -- [--peers] [--runs N] [--only SERVER] [SCENARIO...]` prints the tables of docs/performance.md. */

import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { HAS_SERVICES } from "../support/services/databases.ts";
import { findProgram } from "../support/services/programs.ts";
import { AT_SCALE, busyTenfold } from "./at-scale.ts";
import { cluster } from "./cluster.ts";
import { extensions, extensionsTenfold } from "./extensions.ts";
import { guests, guestsTenfold } from "./guests.ts";
import { IN_BROWSER, IN_BROWSER_TENFOLD } from "./in-browser.ts";
import { percentile } from "./measuring.ts";
import { startModel } from "./model.ts";
import { endRun } from "./processes.ts";
import { SIDE_BY_SIDE, streamingTenfold } from "./side-by-side.ts";
import { converting, convertingTenfold, forking, sizes, sizesTenfold, storage, storageTenfold } from "./storage.ts";
import { installPeers, SUBJECTS } from "./subjects.ts";
import { team, teamInCluster } from "./team.ts";
import { waking, wakingTenfold } from "./waking.ts";
import { hop, hopTenfold, sessionMemory, sessionMemoryTenfold } from "./workers.ts";
import { checkpoints, checkpointsTenfold, terminals, terminalsTenfold } from "./workspace.ts";

const RUN_LIMIT_MS = 10 * 60_000;

const alone = {
  ...AT_SCALE,
  extensions,
  hop,
  sessionMemory,
  sizes,
  storage,
  forking,
  converting,
  waking,
  team,
  checkpoints,
  terminals,
  guests,
  cluster,
  teamInCluster,
};
/** These have a table of their own, since some name their figures as their smaller counterparts do. */
const tenfold = {
  streamingTenfold,
  busyTenfold,
  extensionsTenfold,
  hopTenfold,
  sessionMemoryTenfold,
  sizesTenfold,
  storageTenfold,
  convertingTenfold,
  wakingTenfold,
  checkpointsTenfold,
  terminalsTenfold,
  guestsTenfold,
};
const all = Object.keys({ ...SIDE_BY_SIDE, ...IN_BROWSER, ...IN_BROWSER_TENFOLD, ...alone, ...tenfold });
const { values: flags, positionals: chosen } = readArguments();
if (!HAS_SERVICES) {
  console.error("Skipping the cluster, which needs PostgreSQL and nats-server.");
  delete alone.cluster;
  delete alone.teamInCluster;
}
if (flags.peers) installPeers();

const model = await startModel();
process.on("SIGINT", () => endRun().finally(() => process.exit(130)));

function readArguments() {
  const options = { peers: { type: "boolean" }, runs: { type: "string", default: "3" }, only: { type: "string" } };
  try {
    if (process.platform !== "linux") throw new Error("The benchmark reads /proc, so it needs Linux.");
    const parsed = parseArgs({ options, allowPositionals: true });
    const { runs, only = "pier" } = parsed.values;
    const unknown = parsed.positionals.find((name) => !all.includes(name));
    if (unknown) throw new Error(`There is no scenario ${unknown}.`);
    if (!Object.hasOwn(SUBJECTS, only)) throw new Error(`There is no server ${only}.`);
    if (!(runs >= 1)) throw new Error("--runs takes a number.");
    return parsed;
  } catch ({ message }) {
    const usage = `npm run bench -- [--peers] [--runs N] [--only ${Object.keys(SUBJECTS).join("|")}] [${all.join("|")}]...`;
    console.error(`${message}\nUsage: ${usage}`);
    process.exit(1);
  }
}

async function runOnce(scenario, subject) {
  const timedOut = Promise.withResolvers();
  const timer = setTimeout(() => timedOut.reject(new Error(`${subject} did not finish in time.`)), RUN_LIMIT_MS);
  try {
    return await Promise.race([scenario(model, SUBJECTS[subject]), timedOut.promise]);
  } finally {
    clearTimeout(timer);
    await endRun();
  }
}

/** The servers take turns within each round, so that a drift in the machine's speed falls on all of them. */
async function printTable(scenarios, subjects) {
  const rows = new Map();
  for (const [name, scenario] of Object.entries(scenarios)) {
    if (chosen.length > 0 && !chosen.includes(name)) continue;
    for (let run = 1; run <= flags.runs; run++) {
      for (const [column, subject] of subjects.entries()) {
        const figures = await runOnce(scenario, subject);
        console.error(name, subject, run, Object.values(figures).map(rounded).join(" "));
        for (const [figure, value] of Object.entries(figures)) {
          if (!rows.has(figure))
            rows.set(
              figure,
              subjects.map(() => []),
            );
          rows.get(figure)[column].push(value);
        }
      }
    }
  }
  if (rows.size === 0) return;
  console.log(`\n| | ${subjects.join(" | ")} |\n|---|${"---|".repeat(subjects.length)}`);
  for (const [figure, columns] of rows) console.log(`| ${figure} | ${columns.map(summary).join(" | ")} |`);
}

function summary(values) {
  return `${rounded(percentile(values, 0.5))} (${rounded(Math.min(...values))}–${rounded(Math.max(...values))})`;
}

function rounded(value) {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

console.log(
  `Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}. Medians of ${flags.runs}, with their ranges.`,
);
const peers = flags.peers ? ["opencode", "pi-web"] : [];
const compared = flags.only ? [flags.only] : ["pier", "floor", ...peers];
await printTable(SIDE_BY_SIDE, compared);
if (findProgram("chromium")) {
  // The floor has no app.
  const withApps = compared.filter((subject) => subject !== "floor");
  await printTable(IN_BROWSER, withApps);
  await printTable(IN_BROWSER_TENFOLD, ["pier"]);
} else console.error("Skipping the web apps, which need Chromium.");
await printTable(alone, ["pier"]);
await printTable(tenfold, ["pier"]);
model.close();
