/** Runs the code that draws text once, so that the browser compiles it while the page waits for the server. */

import ReactMarkdown from "react-markdown";
import { clock } from "../util/format.ts";
import { PLUGINS } from "./dialect.ts";

const SAMPLE = `
# Heading

Text that is **bold** or *italic*, with \`code\` and a [link](https://example.com).

- An item
- Another

\`\`\`js
code
\`\`\`

| Column |
|---|
| Cell |
`;

export function warmUp(): void {
  ReactMarkdown({ children: SAMPLE, remarkPlugins: PLUGINS });
  // This loads the locale's data.
  clock(Date.now());
}
