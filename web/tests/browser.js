// Serves a folder, by default examples/web, on this machine, and opens it in headless Chromium.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";

import { chromium } from "playwright-core";

export const ROOT = join(import.meta.dirname, "../..");

const CONTENT_TYPES = { ".css": "text/css", ".html": "text/html", ".js": "text/javascript" };
/** Only a failure waits this long, even with an unoptimised build on a busy machine. */
const TIMEOUT_MILLISECONDS = 180_000;

/** The browser is the one that `$CHROMIUM` names, or else `chromium` on the path. */
export async function launch(flags = [], folder = join(ROOT, "examples/web")) {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const bytes = await readFile(join(folder, pathname)).catch(() => undefined);
    response.writeHead(bytes ? 200 : 404, { "content-type": CONTENT_TYPES[extname(pathname)] ?? "application/wasm" });
    response.end(bytes);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;

  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...flags] });
  return {
    browser,
    origin,
    async openPage(options = {}, prepare = () => {}) {
      const page = await browser.newPage(options);
      page.setDefaultTimeout(TIMEOUT_MILLISECONDS);
      await prepare(page);
      await page.goto(`${origin}/index.html`);
      return page;
    },
  };
}

/** Runs `begin`, waits for the page's task to end, and returns its error, if any. */
export async function finishTask(page, begin) {
  await page.locator("#status").evaluate((status) => (status.textContent = ""));
  await begin();
  await page.locator("#status", { hasText: /^(Done|The model is ready|That did not work|Stopped)/ }).waitFor();
  return page.locator("#error").textContent();
}

/** Gives a file or a folder to the input with this id. */
export function choose(page, id, files) {
  return finishTask(page, () => page.setInputFiles(`#${id}`, files));
}

export async function shownText(page) {
  return (await page.locator(".word .text").allTextContents()).join(" ");
}
