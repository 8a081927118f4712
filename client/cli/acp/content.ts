/** Converts between ACP's content blocks and Pier's prompts and blocks. */

import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import type { ContentBlock, EmbeddedResourceResource } from "@agentclientprotocol/sdk";
import { byteLength } from "../../../protocol/text.ts";
import { type Attachment, type Block, type Image, LIMITS, PierError, type Session } from "../../index.ts";
import { serverIsLocal } from "../locate.ts";
import { invalid } from "./errors.ts";

export interface Prompt {
  text: string;
  images: Image[];
  files: Attachment[];
}

const IMAGE_TYPES: readonly Image["mimeType"][] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** A longer text is attached as a file, which the agent can read in parts. */
const INLINE_BYTES = 128 * 1024;

export async function toPrompt(blocks: readonly ContentBlock[]): Promise<Prompt> {
  const prompt: Prompt = { text: "", images: [], files: [] };
  const quotations: string[] = [];
  let previous: ContentBlock | undefined;
  for (const block of blocks) {
    switch (block.type) {
      case "text":
        // An editor splits a sentence at each file that it mentions, so only two texts in a row are kept apart.
        prompt.text += previous?.type === "text" ? `\n${block.text}` : block.text;
        break;
      case "image":
        addBinary(prompt, block.uri ?? "image", block.mimeType, block.data);
        break;
      case "resource_link":
        mention(prompt, block.uri);
        if (!serverIsLocal()) await upload(prompt, block.uri);
        break;
      case "resource":
        mention(prompt, block.resource.uri);
        quotations.push(...embed(prompt, block.resource));
        break;
      default:
        throw invalid(`A prompt cannot have ${block.type} content. Send text, images or files.`);
    }
    previous = block;
  }
  return { ...prompt, text: [prompt.text, ...quotations].join("\n\n") };
}

/** The backticks keep a path at the start of a prompt from being taken for a slash command. */
function mention(prompt: Prompt, uri: string): void {
  const space = /[^\s("']$/.test(prompt.text) ? " " : "";
  prompt.text += `${space}\`${nameOf(uri)}\``;
}

/** Returns the text to quote in the prompt, in the form in which pi quotes a file, unless it attaches the resource. */
function embed(prompt: Prompt, resource: EmbeddedResourceResource): string[] {
  if ("blob" in resource) {
    addBinary(prompt, resource.uri, resource.mimeType, resource.blob);
    return [];
  }
  if (byteLength(resource.text) <= INLINE_BYTES) {
    return [`<file name="${nameOf(resource.uri)}">\n${resource.text}\n</file>`];
  }
  prompt.files.push({ name: fileNameOf(resource.uri), data: Buffer.from(resource.text) });
  return [];
}

function addBinary(prompt: Prompt, uri: string, type: string | null | undefined, base64: string): void {
  const data = Buffer.from(base64, "base64");
  const mimeType = IMAGE_TYPES.find((candidate) => candidate === type);
  if (mimeType) prompt.images.push({ mimeType, data });
  else prompt.files.push({ name: fileNameOf(uri), data });
}

/** A server on another machine cannot read the editor's files. A link to anything but a file here stays a link. */
async function upload(prompt: Prompt, uri: string): Promise<void> {
  const path = pathOf(uri);
  if (path === undefined) return;
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) return;
  if (stats.size > LIMITS.frameBytes) {
    throw new PierError("too_large", `${path} is too large to send. A prompt may have ${LIMITS.frameBytes} bytes.`);
  }
  prompt.files.push({ name: basename(path), data: await readFile(path) });
}

function pathOf(uri: string): string | undefined {
  try {
    return fileURLToPath(uri);
  } catch {
    return undefined;
  }
}

/** A file's path, followed by any fragment, in which editors name the selected lines. Any other URI is unchanged. */
function nameOf(uri: string): string {
  const path = pathOf(uri);
  return path === undefined ? uri : path + new URL(uri).hash;
}

function fileNameOf(uri: string): string {
  return basename(pathOf(uri) ?? uri) || "file";
}

/** The text and the images among an item's blocks, each fetched in full. */
export async function toContent(blocks: readonly Block[], session: Session): Promise<ContentBlock[]> {
  const content: ContentBlock[] = [];
  for (const block of blocks) {
    if (block.type === "text") content.push({ type: "text", text: await session.fullText(block) });
    if (block.type !== "image") continue;
    const data = Buffer.from(await session.fetch(block.data)).toString("base64");
    content.push({ type: "image", mimeType: block.mimeType, data });
  }
  return content;
}

/** Editors draw text as Markdown, so a tool's output goes in a code block whose fence is longer than any in it. */
export function fenced(text: string): string {
  const runs = text.match(/`{3,}/g) ?? [];
  const longest = runs.reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text.replace(/\n$/, "")}\n${fence}`;
}
