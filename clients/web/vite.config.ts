import { build, defineConfig, type Plugin, type Rolldown } from "vite";

/** Adds the npm package as one file, for pages that have no build step. */
const packageBundle: Plugin = {
  name: "package-bundle",
  async generateBundle() {
    const [built] = (await build({
      configFile: false,
      logLevel: "warn",
      build: {
        write: false,
        lib: { entry: "../js/src/index.ts", formats: ["es"] },
        rolldownOptions: { output: { minify: true, comments: false } },
      },
    })) as Rolldown.RolldownOutput[];
    const notice = "// guandan-client, under Apache-2.0. Its libraries' licences are in the server's /licenses.txt.";
    this.emitFile({ type: "asset", fileName: "guandan-client.js", source: `${notice}\n${built?.output[0].code}` });
  },
};

export default defineConfig({
  // Relative addresses let a proxy serve the client under any path.
  base: "./",
  plugins: [packageBundle],
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../../server/guandan/server/static",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
  },
  server: {
    proxy: { "/guandan.v1.": "http://127.0.0.1:8080" },
    // The ladder's pages offer the Python SDK's starter bot.
    fs: { allow: [".", "../js", "../node_modules", "../python/guandan/client"] },
  },
});
