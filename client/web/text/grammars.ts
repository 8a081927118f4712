/** The languages that are highlighted, each with the names and file endings that it goes by. */

import type { LanguageInput } from "shiki/core";

const GRAMMARS: [names: string, load: LanguageInput][] = [
  ["bash sh shell zsh shellscript console", () => import("shiki/langs/bash.mjs")],
  ["c h", () => import("shiki/langs/c.mjs")],
  ["cpp cc hpp c++", () => import("shiki/langs/cpp.mjs")],
  ["csharp cs", () => import("shiki/langs/csharp.mjs")],
  ["css", () => import("shiki/langs/css.mjs")],
  ["diff patch", () => import("shiki/langs/diff.mjs")],
  ["docker dockerfile", () => import("shiki/langs/docker.mjs")],
  ["elixir ex exs", () => import("shiki/langs/elixir.mjs")],
  ["go", () => import("shiki/langs/go.mjs")],
  ["graphql", () => import("shiki/langs/graphql.mjs")],
  ["haskell hs", () => import("shiki/langs/haskell.mjs")],
  ["html", () => import("shiki/langs/html.mjs")],
  ["ini conf", () => import("shiki/langs/ini.mjs")],
  ["java", () => import("shiki/langs/java.mjs")],
  ["json jsonc jsonl", () => import("shiki/langs/json.mjs")],
  ["kotlin kt", () => import("shiki/langs/kotlin.mjs")],
  ["lua", () => import("shiki/langs/lua.mjs")],
  ["make makefile", () => import("shiki/langs/make.mjs")],
  ["markdown md", () => import("shiki/langs/markdown.mjs")],
  ["nginx", () => import("shiki/langs/nginx.mjs")],
  ["php", () => import("shiki/langs/php.mjs")],
  ["python py", () => import("shiki/langs/python.mjs")],
  ["ruby rb", () => import("shiki/langs/ruby.mjs")],
  ["rust rs", () => import("shiki/langs/rust.mjs")],
  ["scss", () => import("shiki/langs/scss.mjs")],
  ["sql", () => import("shiki/langs/sql.mjs")],
  ["swift", () => import("shiki/langs/swift.mjs")],
  ["toml", () => import("shiki/langs/toml.mjs")],
  ["tsx jsx", () => import("shiki/langs/tsx.mjs")],
  ["typescript ts mts js mjs cjs javascript", () => import("shiki/langs/typescript.mjs")],
  ["xml svg", () => import("shiki/langs/xml.mjs")],
  ["yaml yml", () => import("shiki/langs/yaml.mjs")],
  ["zig", () => import("shiki/langs/zig.mjs")],
];

export function findGrammar(language: string): { name: string; load: LanguageInput } | undefined {
  const [names, load] = GRAMMARS.find(([names]) => names.split(" ").includes(language.toLowerCase())) ?? [];
  return load && { name: names?.split(" ")[0] ?? "", load };
}
