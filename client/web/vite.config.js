import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the app works under any path.
  base: "./",
  plugins: [react()],
  build: { outDir: "../../dist/web", emptyOutDir: true },
});
