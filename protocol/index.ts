/** `pi-pier/protocol`: what a program needs in order to speak to Pier without the client library. */

export { decodeCbor } from "./cbor-decode.ts";
export { encodeCbor } from "./cbor-encode.ts";
export { COMMANDS, type CommandName, Image, Imported, type Params, type Result } from "./commands.ts";
export { Expander } from "./compact.ts";
export { Answer, Dialog, Notification, Panel } from "./dialogs.ts";
export { drawProgress, positionOf } from "./draw.ts";
export { CLOSE_CODES, type ErrorCode, PierError, shouldReconnect } from "./errors.ts";
export { ChangedFile, FileEntry, Hit, PiSession, SlashCommand, TreeNode } from "./finding.ts";
export { encodeFrame, FrameReader } from "./frames.ts";
export { HELLO, tokenToSubprotocol } from "./handshake.ts";
export { Block, Item, Reference, Usage } from "./items.ts";
export { FLOW, LIMITS, TIMING } from "./limits.ts";
export { LiveBlock, LiveItem, type Progress } from "./live.ts";
export { ClientMessage, ServerMessage } from "./messages.ts";
export { Access, Actor, Link, Person, Presence, Role } from "./people.ts";
export { Model, QueueEntry, SessionPage, SessionSummary, Snapshot, ThinkingLevel } from "./snapshot.ts";
