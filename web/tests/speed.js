// Times the page on a model and a recording.
//
//     node web/tests/speed.js MODEL RECORDING

import assert from "node:assert/strict";
import { statSync } from "node:fs";

import { choose, launch, shownText } from "./browser.js";

const [model, recording] = process.argv.slice(2);
const { browser, openPage } = await launch();
const page = await openPage();
const session = await browser.newBrowserCDPSession();

/** The page, its worker and the compilation of WebAssembly are all in the renderer's process. */
async function rendererSeconds() {
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  return processInfo.filter(({ type }) => type === "renderer").reduce((sum, { cpuTime }) => sum + cpuTime, 0);
}

async function time(what, id, path) {
  const cpuBefore = await rendererSeconds();
  const began = performance.now();
  assert.equal(await choose(page, id, path), "");
  const seconds = (performance.now() - began) / 1000;
  const cpuSeconds = (await rendererSeconds()) - cpuBefore;
  console.log(`${what}: ${seconds.toFixed(2)} s, and ${cpuSeconds.toFixed(2)} s of CPU time`);
}

await time("Loading", statSync(model).isDirectory() ? "folder" : "zip", model);
await time("First recognition", "recording", recording);
await time("Second recognition", "recording", recording);
console.log(await shownText(page));
await browser.close();
