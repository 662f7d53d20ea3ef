// Packs the package, installs it elsewhere, and runs the manual's example with it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { ROOT, launch } from "./browser.js";

const site = mkdtempSync(join(tmpdir(), "jebena-"));
const { browser, openPage } = await launch(["--use-fake-device-for-media-stream"], site);
after(async () => {
  await browser.close();
  rmSync(site, { recursive: true });
});

function installPackage() {
  const npm = (cwd, ...words) => execFileSync("npm", [...words, "--silent"], { cwd, encoding: "utf8" }).trim();
  const packed = npm(join(ROOT, "web"), "pack", "--pack-destination", site);
  writeFileSync(join(site, "package.json"), "{}");
  npm(site, "install", "--offline", "--no-audit", `./${packed}`);
}

/** The page gives the example its two files, and keeps what it logs. */
function writePage(example) {
  const importMap = { imports: { jebena: "/node_modules/jebena/js/index.js" } };
  const page = `
    <script type="importmap">${JSON.stringify(importMap)}</script>
    <script type="module">
      const zipFile = await (await fetch("digits.zip")).blob();
      const audioFile = await (await fetch("speech.wav")).blob();
      const logged = [];
      const console = { log: (value) => logged.push(value) };
      ${example}
      window.logged = logged;
    </script>`;
  writeFileSync(join(site, "index.html"), page);
}

test("the manual's example runs with the installed package", async () => {
  installPackage();
  execFileSync("python3", ["-m", "zipfile", "--create", join(site, "digits.zip"), join(ROOT, "testdata/digits/chain")]);
  copyFileSync(join(ROOT, "testdata/digits/sample/sample1.wav"), join(site, "speech.wav"));
  const [, example] = readFileSync(join(ROOT, "docs/browser.md"), "utf8").match(/^```js\n(.*?)^```$/ms);
  writePage(example);

  const page = await openPage({ permissions: ["microphone"] }, (page) => page.on("pageerror", assert.ifError));
  await page.waitForFunction("window.logged");
  const words = (await page.evaluate("window.logged")).filter(Array.isArray).flat();
  assert.equal(words.map((word) => word.text).join(" "), "three one four one five nine");
});
