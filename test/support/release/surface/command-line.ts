/** Reads the commands, flags and variables of a build's `pier`, from its help and from what it refuses. */

import { runCommand } from "../builds.ts";

/** Each ends in a flag that answers a wrong value with the list of right ones. */
const FLAGS_WITH_CHOICES = ["serve --approvals", "serve --log-level", "share ID --role", "--mode", "--thinking"];

/** The help has no line for these. */
const UNLISTED_FLAGS = ["--no-session", "--provider=name"];

export async function readCommandLine(build) {
  const pier = (line) => runCommand(build, line.split(" "));
  const { stdout: overview } = await pier("--help");
  const commands = commandsIn(overview);
  const [helps, choices, unlisted] = await Promise.all([
    Promise.all(commands.map(async (command) => describeHelp((await pier(helpFor(command))).stdout))),
    Promise.all(FLAGS_WITH_CHOICES.map(async (flag) => choicesIn(flag, await pier(`${flag} wrong`)))),
    Promise.all(UNLISTED_FLAGS.map(async (flag) => ifKnown(flag, await pier(`${flag} -p Hello`)))),
  ]);
  const parts = [describeHelp(overview), ...helps];
  return {
    names: [...parts.flatMap(({ names }) => names), ...choices.flat(), ...unlisted.flat()],
    atLeast: Object.assign({}, ...parts.map(({ atLeast }) => atLeast)),
    atMost: Object.assign({}, ...parts.map(({ atMost }) => atMost)),
  };
}

/** `pier pi` passes `--help` on to pi, like any other argument. */
function helpFor(command) {
  return command === "pi" ? "help pi" : `${command} --help`;
}

function commandsIn(help) {
  const [section] = /^Commands:\n(?: .*\n)+/m.exec(help);
  return [...section.matchAll(/^ {2}(\w[\w-]*)/gm)].map(([, name]) => name).filter((name) => name !== "help");
}

export function describeHelp(help) {
  const [, command, usage] = /^Usage: (pier(?: [\w-]+)?)(.*)/.exec(help);
  const operands = usage.split(" ").filter((word) => word !== "" && word !== "[options]");
  const most = usage.includes("...") ? Number.MAX_SAFE_INTEGER : operands.length;
  return {
    names: [command, ...flagsIn(help).map((flag) => `${command} ${flag}`)],
    atLeast: { [`${command}: most arguments`]: most },
    atMost: { [`${command}: required arguments`]: operands.filter((word) => word.startsWith("<")).length },
  };
}

function flagsIn(help) {
  // A long description goes on in lines that are indented further.
  const lines = help.replace(/\n {3,}/g, " ").match(/^ {2}-.*/gm);
  return lines.flatMap((line) => {
    const [, spellings, value] = /^ {2}((?:-\w, )?--[\w-]+)( <)?/.exec(line);
    const variable = /\(env: (\w+)\)/.exec(line)?.[1];
    const flags = spellings.split(", ").map((flag) => (value ? `${flag} VALUE` : flag));
    return variable ? [...flags, `${flags.at(-1)}, as ${variable}`] : flags;
  });
}

function choicesIn(flag, { stderr }) {
  const choices = /one of: (.+)\./.exec(stderr)?.[1].split(", ") ?? [];
  return choices.map((choice) => `pier ${flag} ${choice}`);
}

function ifKnown(flag, { stderr }) {
  return stderr.includes("unknown option") ? [] : [`pier ${flag}`];
}
