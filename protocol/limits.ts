/** Every limit that a peer can run into, each with its reason. */

const KiB = 1024;
const MiB = 1024 * KiB;

export const LIMITS = {
  /** One frame's payload. Room for a prompt with several screenshots. */
  frameBytes: 16 * MiB,
  /** The first frame, which is only a greeting. */
  helloBytes: 4 * KiB,
  /** Nesting of arrays and maps, so that decoding cannot overflow the stack. */
  depth: 64,
  /** Array elements and map entries in one frame, so that a small frame cannot claim much memory. */
  entries: 1_000_000,
  /** Elements and entries in one request, as CBOR or as JSON. */
  requestEntries: 5000,
  /** pi's entries, or their ids, in one request from a terminal that holds a session. */
  reportEntries: 500,

  /** One finished item. What does not fit goes by reference. */
  itemBytes: 64 * KiB,
  /** A page holds at most this many items... */
  pageItems: 50,
  /** ...and this many bytes, which makes attaching cost the same in any session. */
  pageBytes: 128 * KiB,
  /** One answer to `fetch`, short enough not to hold up live updates on a slow link. */
  chunkBytes: 128 * KiB,
  /** A provider's key, or any other answer in a sign-in. Some keys are signed tokens of several kilobytes. */
  secretLength: 16 * KiB,
  /** The models of one endpoint, which have to fit in `requestEntries`. */
  endpointModels: 500,
  /** One page of the session list. */
  listSessions: 50,

  /** One page of search results. */
  searchHits: 20,
  /** Matches that are sorted by time in one batch. The index is not in order of time, so each has to be read. */
  searchBatch: 500,
  /** A search, in characters. */
  queryLength: 200,
  /** One page of a session's tree. */
  treeNodes: 500,
  /** One directory's listing, and the list of changed files. */
  fileEntries: 2000,
  /** The branches that are offered as a worktree's base. */
  branches: 200,
  /** Suggestions for a path. */
  completions: 30,
  /** A git diff. Nobody reads all of a longer diff, and a client can ask for each file's diff separately. */
  diffBytes: 1 * MiB,

  /** What git and its hooks print for a commit or a push. Of more than this, the end is kept. */
  gitOutputBytes: 256 * KiB,
  /** A commit's message, in characters. */
  commitMessageLength: 20_000,

  /** A larger file is left out of checkpoints. It is seldom source, and each version of it would be kept whole. */
  checkpointFileBytes: 16 * MiB,
  /** The new or changed files that one checkpoint takes in... */
  checkpointFiles: 100_000,
  /** ...and their size. A directory beyond these, such as a home folder, is not a project. */
  checkpointBytes: 1024 * MiB,
  /** All the checkpoints of one directory, compressed. Beyond this, the oldest are dropped. */
  checkpointStoreBytes: 2048 * MiB,
  /** The turns, rewinds and discards of one session that keep their checkpoints... */
  checkpointSteps: 200,
  /** ...and for how many days. */
  checkpointDays: 30,

  /** One message from a sandbox. A model call holds the whole conversation, with its images. */
  sandboxMessageBytes: 64 * MiB,
  /** A sandbox's model calls that are under way. Each is counted against the spending cap only when it ends. */
  sandboxModelCalls: 4,
  /** A sandbox's requests to the server that are under way, on one port. One more ends the sandbox or its agent. */
  sandboxRequests: 1000,
  /** The domains that the owner allows for one session. */
  allowedDomains: 100,
  /** The refused hosts that a snapshot names. */
  refusedHosts: 5,
  /** The commits that leave a sandbox, as git packs them. The server holds them in memory. */
  takeOutBytes: 128 * MiB,

  /** One session's terminals. */
  terminals: 8,
  /** The sessions that have terminals at once. Each takes a process. */
  terminalSessions: 64,
  /** The terminals that one connection watches. */
  terminalAttachments: 32,
  terminalColumns: 500,
  terminalRows: 200,
  /** The lines above the screen that a terminal's snapshot has... */
  terminalScrollback: 1000,
  /** ...unless it would then be longer than this, in characters. */
  terminalSnapshotLength: 512 * KiB,
  /** What is typed or pasted in one request, in characters. */
  terminalInputLength: 64 * KiB,

  /** The live text of one reply. The limit is several times what models write. The finished item is never cut. */
  liveReplyBytes: 4 * MiB,
  /** The start of a tool call's arguments that is shown while they stream. */
  liveArgumentBytes: 8 * KiB,
  /** The end of a running tool's output: about a screenful. */
  liveOutputBytes: 4 * KiB,
  /** How many running tools show their output at once. Any more show only that they are running. */
  liveOutputs: 256,
  /** The start of a prompt that is shown in the queue and in the session list. */
  previewBytes: 256,

  /** A prompt's text: about 250,000 tokens. */
  promptBytes: 1 * MiB,
  /** Images in one prompt. */
  promptImages: 20,
  /** Other files in one prompt. With its text and images, they must fit in one frame. */
  promptFiles: 20,
  /** Prompts that wait in one session. Every snapshot carries their previews. */
  queueLength: 100,
  /** A task's `outputSchema`, as JSON. The model is sent it with the prompt, and again with each retry. */
  outputSchemaBytes: 64 * KiB,
  /** An answer that is checked against that schema. */
  outputBytes: 1 * MiB,
  /** How often the model is asked again for an answer that fits. A model that has failed three times seldom recovers. */
  outputRetries: 2,
  /** How long one request can wait for a prompt's result. */
  resultWaitSeconds: 3600,
  /** A session's name, in characters. */
  nameLength: 200,
  /** A person's name, or a link's label, in characters. */
  displayNameLength: 60,
  /** The reason for a denial, or the instructions for a compaction, in characters. */
  reasonLength: 4000,
  /** The `!` commands that can be run during one run. Their entries wait until it ends. */
  shells: 16,
  /** The extensions whose errors a snapshot lists, and the bytes of each error. */
  extensionErrors: 10,
  extensionErrorBytes: 1024,
  /** Workspaces that are added to those with which the server was started. */
  addedWorkspaces: 200,
  /** Links to one session that have not expired. */
  links: 200,
  /** One person's paired devices and named tokens. */
  devices: 100,
  /** The people on a team. They are listed in one answer. */
  users: 2000,
  /** The workspaces that one person is given, and the names and patterns of their models. */
  userWorkspaces: 200,
  userModels: 200,
  /** The domains that are listed for single sign-on. */
  signOnDomains: 50,
  /** One page of the audit log, and how many days it keeps: a year, with time to read it. */
  auditEvents: 100,
  auditDays: 400,
  /** The push subscriptions of one token. One more replaces the one that was renewed longest ago. */
  subscriptions: 10,
  /** The guests' subscriptions that are told of one session. Those that were renewed last are chosen. */
  guestSubscriptions: 100,
  /** People who are named in a session's presence. The rest are counted. */
  namedPeople: 8,
  /** Dialogs that are shown at once. Any more wait their turn. */
  dialogs: 8,
  /** The start of a dialog's text, which every snapshot repeats. */
  dialogBytes: 4 * KiB,
  /** Options in one dialog. */
  dialogOptions: 1000,
  /** Status lines, and as many widgets. */
  panelParts: 16,
  /** The start of a widget or a notification. */
  panelTextBytes: 4 * KiB,
  /** The newest notifications, which are kept for a viewer who was away. */
  notifications: 8,
  /** A session file to import. The whole file is checked before any of it is stored. */
  importBytes: 512 * MiB,
  /** The most that the server reads by itself of what pi has added to a file. It holds all of that in memory. */
  followBytes: 64 * MiB,

  /** Sessions that one connection watches. */
  attachments: 256,
  /** One connection's unanswered requests: twice as many as it takes to reattach every session at once. */
  requestsInFlight: 512,
  /** The total size of one connection's unanswered requests. */
  bytesInFlight: 64 * MiB,
  /** One connection's sustained rate. A person, or a script that awaits its answers, sends far fewer requests. */
  requestsPerSecond: 500,
  /** How many requests a connection may send in a burst above that rate. */
  requestBurst: 2000,
  /** Wrong tokens from one address in a minute. A client with a stale link tries twice. */
  wrongTokens: 20,
} as const;

export const FLOW = {
  /** Each side cuts what it sends into messages of this size, so that a slow link keeps showing signs of life. */
  messageBytes: 16 * KiB,
  /** A client reports what it has read each time that it has received this many more bytes. */
  ackBytes: 32 * KiB,
  /** A viewer with more than this unread, besides its largest single update, gets no more updates... */
  highWaterBytes: 256 * KiB,
  /** ...until the unread bytes are down to this. It exceeds `ackBytes`, since that much may never be reported. */
  lowWaterBytes: 64 * KiB,
  /** Raw events cannot be skipped. A consumer with more than this unread, besides its largest record, is cut off. */
  rawBacklogBytes: 4 * MiB,
} as const;

export const TIMING = {
  /** How long a new connection has to send its `hello`. */
  helloMs: 10_000,
  /** How often the client pings, and how long the server goes without sending a heartbeat. */
  heartbeatMs: 5000,
  /** A client that hears nothing for this long has lost the server. It allows for two heartbeats, plus travel time. */
  serverSilenceMs: 12_000,
  /** The server waits longer, since a dead client misleads nobody, and a phone can go quiet in a tunnel. */
  clientSilenceMs: 45_000,
  /** How long a viewer that is behind may go without reading anything. */
  stallMs: 60_000,
  /** How long somebody counts as typing after they last said so. */
  typingMs: 6000,
  /** How long somebody counts as looking at a session after they last said so. */
  lookingMs: 2 * 60_000,
  /** How long a pairing link works. */
  pairingMs: 10 * 60_000,
  /** How long the link works with which an admin lets a person in. It may be sent before a weekend. */
  invitationMs: 7 * 24 * 60 * 60_000,
  /** A key that reaches the server later than this was typed during an outage, at a screen that may have moved on. */
  staleKeyMs: 3000,
  /** How long `pollHold` waits for a change. */
  holdPollMs: 2000,
  /** How long `pollModelSetup` waits for a change. */
  modelSetupPollMs: 25_000,
  /** How long a sign-in to a provider may take. Providers' device codes last about as long. */
  signInMs: 15 * 60_000,
  /** A terminal that has not polled for this long is out of reach. */
  holderSilenceMs: 6000,
  /** How long checking one answer against an `outputSchema` may take. The session's next write waits for the check. */
  outputCheckMs: 1000,
} as const;
