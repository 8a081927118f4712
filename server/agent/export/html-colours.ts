/**
 * The colours of an exported page. `pi --export` reads no settings and always uses its "system" theme, which asks the
 * terminal for its colours. With no terminal, that theme falls back on the darkest ANSI colours and no backgrounds.
 */

/** The browser app's colours, each with the CSS variables of pi's page that are set to that colour. */
const COLOURS: [light: string, dark: string, variables: string][] = [
  ["#fbfaf8", "#15181a", "body-bg"],
  ["#f3f1ed", "#1d2124", "container-bg toolPendingBg toolSuccessBg customMessageBg"],
  ["#dcecea", "#183034", "userMessageBg selectedBg hover"],
  ["#fbf2dc", "#2e2613", "info-bg"],
  ["#fcebe8", "#331c1b", "toolErrorBg"],
  ["#c4c0b6", "#465056", "border mdCodeBlockBorder mdQuoteBorder mdHr"],
  ["#1f2426", "#e3e6e7", "text userMessageText customMessageText mdHeading syntaxVariable"],
  ["#444b4e", "#b4bcbf", "muted dim thinkingText toolOutput toolDiffContext mdQuote"],
  ["#5c6467", "#9ba4a8", "syntaxComment syntaxOperator syntaxPunctuation"],
  ["#0f6b72", "#63c5cc", "accent borderAccent customMessageLabel mdLink mdCode mdListBullet syntaxType"],
  ["#1a6b36", "#76cd91", "success toolDiffAdded syntaxString"],
  ["#b02a24", "#f4948d", "error toolDiffRemoved"],
  ["#845400", "#e8bb62", "warning syntaxNumber"],
  ["#1c57b0", "#8db8f7", "syntaxFunction"],
  ["#7d3aa8", "#d0a6f0", "syntaxKeyword"],
];

/** Goes after pi's own style sheet. The left border tells a prompt from a reply when backgrounds are not printed. */
export const COLOURS_STYLE = `<style>
:root { color-scheme: light dark; ${declarations("light")} }
@media screen and (prefers-color-scheme: dark) { :root { ${declarations("dark")} } }
.user-message { border-left: 3px solid var(--accent); }
.message-timestamp { opacity: 1; }
</style>
`;

function declarations(scheme: "light" | "dark"): string {
  return COLOURS.flatMap(([light, dark, variables]) =>
    variables.split(" ").map((name) => `--${name}: ${scheme === "light" ? light : dark};`),
  ).join(" ");
}
