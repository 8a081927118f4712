/** The settings and variables that change nothing that the model or the shell receives, each with the reason. */

const because = (reason, names) => names.map((name) => [name, reason]);

export const NOT_APPLICABLE = [
  ...because("It chooses what pi's terminal interface shows of a session. The entries and requests stay the same.", [
    "hideThinkingBlock",
    "notices.cacheMisses",
    "notices.cacheWarming",
    "notices.compactionCosts",
    "notices.reasoningDrops",
    "warnings.anthropicExtraUsage",
    "markdown.codeBlockIndent",
    "markdown.mermaid",
    "markdown.showLinkUrls",
    "terminal.showImages",
    "terminal.imageWidthCells",
  ]),
  ...because("It lays out the screen of pi's terminal interface.", [
    "quietStartup",
    "collapseChangelog",
    "tuiMode",
    "fullscreenExitOutput",
    "fullscreenScrollbar",
    "editorPaddingX",
    "outputPad",
    "autocompleteMaxVisible",
    "showHardwareCursor",
    "terminal.clearOnShrink",
    "PI_CLEAR_ON_SHRINK",
    "PI_HARDWARE_CURSOR",
  ]),
  ...because("It tells pi which escape sequences to send to its terminal, and an agent in Pier has no terminal.", [
    "terminal.showTerminalProgress",
    "terminal.hyperlinks",
    "terminal.images",
    "terminal.trueColor",
    "PI_CLIPBOARD_OSC52",
    "PI_HYPERLINKS",
    "PI_PROGRAM_STATUS",
    "PI_IMAGE_PROTOCOL",
    "PI_TRUE_COLOR",
  ]),
  ...because("It sets what a key or the mouse does in pi's terminal interface.", [
    "doubleEscapeAction",
    "fullscreenCopyOnSelect",
    "fullscreenWheelScrollLines",
    "PI_TUI_ESC_TIMEOUT",
  ]),
  ...because("It names the editor that a key opens in pi's terminal interface.", [
    "externalEditor",
    "VISUAL",
    "EDITOR",
  ]),
  ...because(
    "It presets the `/tree` dialog of pi's terminal interface. In Pier the caller asks for a summary or not.",
    ["treeFilterMode", "branchSummary.skipPrompt"],
  ),
  ...because("It is for `/share` or `/bug`, which exist only in pi's terminal interface.", [
    "sessionShareDestination",
    "PI_SHARE_VIEWER_URL",
    "PI_RADIUS_GATEWAY",
  ]),
  ...because("It is about updating pi itself, whose version Pier pins.", [
    "selfUpdateCommand",
    "PI_SELF_UPDATE_COMMAND",
    "PI_SKIP_VERSION_CHECK",
  ]),
  ...because("Pier keeps sessions in its database. Only `pier import` reads this, to find pi's files.", [
    "sessionDir",
    "PI_CODING_AGENT_SESSION_DIR",
  ]),
  ["enableAnalytics", "Only the first-run dialog of pi's terminal interface uses it."],
  [
    "enableSkillCommands",
    "It only takes skills out of the terminal's completions. pi expands `/skill:name` either way.",
  ],
  ["theme", "It colours pi's terminal and its HTML export. Pier drops terminal colours, and has its own for exports."],
  ["themes", "pi registers these files only for its terminal interface."],
];
