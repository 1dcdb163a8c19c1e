import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let a proxy serve the client under any path.
  base: "./",
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../../server/guandan/server/static",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
  },
  server: {
    proxy: { "/guandan.v1.": "http://127.0.0.1:8080" },
    // The ladder's pages offer the Python SDK's starter bot.
    fs: { allow: [".", "../python/guandan/client"] },
  },
});
