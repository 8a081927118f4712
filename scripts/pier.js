#!/usr/bin/env node
/** The installed `pier`: runs the real command, on another Node if this one is too old. */

import { fileURLToPath } from "node:url";
import { findNode, handOver } from "./node.js";

const command = new URL("../dist/bundle/pier.js", import.meta.url);
const node = findNode();

if (node === process.execPath) await import(command);
else handOver(node, [fileURLToPath(command), ...process.argv.slice(2)]);
