// Times the package in headless Chromium, on a model's folder and a recording.
//
//     node web/tests/speed.js MODEL RECORDING
//
// It does not use Playwright, under which the module runs several times more slowly.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, mkdtempSync, readdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const [model, recording] = process.argv.slice(2);
const modelFiles = readdirSync(model, { recursive: true }).filter((name) => statSync(join(model, name)).isFile());
const scripts = join(import.meta.dirname, "../js");

/** This runs in the page. */
async function measure() {
  const { Model } = await import("/js/index.js");
  const blobAt = async (path) => (await fetch(path)).blob();
  const names = await (await fetch("/names")).json();
  const files = await Promise.all(names.map(async (name, index) => [name, await blobAt(`/model/${index}`)]));
  const audio = await blobAt("/recording");

  const began = performance.now();
  const model = await Model.open(files);
  const loaded = performance.now();
  let frames = 0;
  const utterances = await model.transcribe(audio, { onPosteriors: () => frames++ });
  const seconds = (performance.now() - loaded) / 1000;
  const speed = (frames * model.frameSeconds) / seconds;
  return [
    utterances.flatMap(({ words }) => words.map((word) => word.text)).join(" "),
    `Loading: ${((loaded - began) / 1000).toFixed(2)} s`,
    `Recognition: ${seconds.toFixed(2)} s, which is ${speed.toFixed(1)} times real time`,
  ].join("\n");
}

const page = `<script>(${measure})().catch(String).then((body) => fetch("/report", { method: "POST", body }))</script>`;
const files = new Map([
  ["/recording", recording],
  ...modelFiles.map((name, index) => [`/model/${index}`, join(model, name)]),
  ...readdirSync(scripts).map((name) => [`/js/${name}`, join(scripts, name)]),
]);
const server = createServer(async (request, response) => {
  if (files.has(request.url)) {
    // Only the scripts' type matters.
    createReadStream(files.get(request.url)).pipe(response.setHeader("content-type", "text/javascript"));
  } else if (request.url === "/report") {
    console.log(await text(request));
    response.end();
    browser.kill();
  } else {
    response.setHeader("content-type", "text/html");
    response.end(request.url === "/names" ? JSON.stringify(modelFiles) : page);
  }
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");

const profile = mkdtempSync(join(tmpdir(), "jebena-"));
const flags = [
  ...["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", `--user-data-dir=${profile}`],
  ...["--disable-background-networking", "--disable-component-update", "--disable-sync"],
  // This keeps a headless browser open. Nothing is sent through the pipe.
  "--remote-debugging-pipe",
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];
const browser = spawn(process.env.CHROMIUM ?? "chromium", [...flags, `http://127.0.0.1:${server.address().port}/`], {
  stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
});
await once(browser, "exit");
// The browser's other processes may still be writing there.
await rm(profile, { recursive: true, maxRetries: 10 });
