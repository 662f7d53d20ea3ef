// The page, used as a person uses it. `$JEBENA` is the command whose words it must show.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { ROOT, choose, finishTask, launch, shownText } from "./browser.js";

const MODEL = join(ROOT, "testdata/digits/chain");
const RECORDING = join(ROOT, "testdata/digits/sample/sample1.wav");
const WAV_HEADER_BYTES = 44;
const BYTES_PER_SECOND = 16_000;
const PHONE = { viewport: { width: 320, height: 640 } };

const scratch = mkdtempSync(join(tmpdir(), "jebena-"));
const zip = join(scratch, "digits.zip");
execFileSync("python3", ["-m", "zipfile", "--create", zip, MODEL]);

/** Writes the recording with a pause before and after it. */
function withPauses() {
  const wav = readFileSync(RECORDING);
  const pause = Buffer.alloc(BYTES_PER_SECOND);
  const samples = Buffer.concat([pause, wav.subarray(WAV_HEADER_BYTES), pause]);
  const header = Buffer.from(wav.subarray(0, WAV_HEADER_BYTES));
  header.writeUInt32LE(WAV_HEADER_BYTES - 8 + samples.length, 4);
  header.writeUInt32LE(samples.length, WAV_HEADER_BYTES - 4);
  const path = join(scratch, "paused.wav");
  writeFileSync(path, Buffer.concat([header, samples]));
  return path;
}

/** The words that the command finds, each with its times. */
function transcribed(recording) {
  const ctm = execFileSync(process.env.JEBENA, ["transcribe", "--format=ctm", MODEL, recording], { stdio: "pipe" });
  const rows = ctm.toString().trim().split("\n").map((line) => line.split(" "));
  return rows.map(([, , start, length, text]) => ({ text, start: +start, end: +start + +length }));
}

const words = transcribed(RECORDING);
const text = words.map((word) => word.text).join(" ");

const spoken = withPauses();
const { browser, origin, openPage } = await launch([
  "--use-fake-device-for-media-stream",
  `--use-file-for-fake-audio-capture=${spoken}`,
]);
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** A test on a new page, which must throw nothing, and ask for nothing but its own files. */
function pageTest(name, options, body) {
  test(name, async () => {
    const faults = [];
    const page = await openPage(options, (page) => {
      page.on("pageerror", (error) => faults.push(error.message));
      page.context().on("request", (request) => {
        const url = new URL(request.url());
        if (request.method() !== "GET" || url.origin !== origin || url.search) {
          faults.push(`${request.method()} ${url}`);
        }
      });
    });
    await body(page);
    await page.close();
    assert.deepEqual(faults, []);
  });
}

async function drop(page, selector, path) {
  const session = await page.context().newCDPSession(page);
  const { x, y } = await page.locator(selector).boundingBox();
  const data = { items: [], files: [path], dragOperationsMask: 1 };
  return finishTask(page, async () => {
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await session.send("Input.dispatchDragEvent", { type, x: x + 10, y: y + 10, data });
    }
  });
}

pageTest("a dropped folder and recording give the command's words and times", {}, async (page) => {
  assert.equal(await drop(page, "#model-step", MODEL), "");
  assert.equal(await drop(page, "#audio-step", RECORDING), "");
  assert.equal(await shownText(page), text);
  for (const [index, shown] of (await page.locator(".word .time").allTextContents()).entries()) {
    const [start, end] = shown.split("–");
    assert(Math.abs(start - words[index].start) < 0.03 && Math.abs(end - words[index].end) < 0.03, shown);
  }
  // The picture has some posteriors near 1, which are drawn opaque and in colour.
  await page.waitForFunction(() => {
    const canvas = document.getElementById("picture");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 === 0 && red > data[at + 2] + 100 && data[at + 3] > 200);
  });
});

pageTest("the microphone gives the command's words", { permissions: ["microphone"] }, async (page) => {
  const expected = transcribed(spoken).map((word) => word.text).join(" ");
  assert.equal(await choose(page, "folder", MODEL), "");
  await page.click("#microphone");
  // The fake microphone repeats its file, so audio that a busy machine drops only delays this.
  await page.waitForFunction(
    (expected) => Array.from(document.querySelectorAll(".word .text"), (word) => word.textContent).join(" ").includes(expected),
    expected,
    { polling: 200 },
  );
  assert.equal(await finishTask(page, () => page.keyboard.press("Enter")), "");
  assert.match(await page.textContent("#status"), /words from the microphone/);
});

pageTest("it works by keyboard at a phone's width, and shows progress", PHONE, async (page) => {
  await page.evaluate(() => {
    const bar = document.getElementById("progress");
    window.fractions = [];
    new MutationObserver(() => bar.hidden || fractions.push(bar.position)).observe(bar, { attributes: true });
  });
  const press = async (keys, file) => {
    const chooser = page.waitForEvent("filechooser");
    for (const key of keys) {
      await page.keyboard.press(key);
    }
    return finishTask(page, async () => (await chooser).setFiles(file));
  };
  assert.equal(await press(["Tab", "Enter"], zip), "");
  assert((await page.evaluate("fractions")).includes(1));
  assert.equal(await press(["Tab", "Tab", "Space"], RECORDING), "");
  assert.equal(await shownText(page), text);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), PHONE.viewport.width);
});

pageTest("a wrong file is named with the cause, and the page goes on", { permissions: [] }, async (page) => {
  const file = (name, buffer) => ({ name, mimeType: "application/octet-stream", buffer });
  assert.match(await drop(page, "#audio-step", RECORDING), /Choose a model first/);
  assert.match(await choose(page, "zip", RECORDING), /^sample1\.wav: .*WAV/);
  assert.match(await choose(page, "zip", file("cut.zip", readFileSync(zip).subarray(0, 1000))), /^cut\.zip: .*cut short/);
  assert.match(await choose(page, "folder", join(MODEL, "graph")), /^graph: expected a model folder/);
  assert.equal(await choose(page, "zip", zip), "");
  assert.match(await choose(page, "recording", zip), /^digits\.zip.*expected a WAV file or other audio/);
  assert.match(await choose(page, "recording", file("empty.wav", Buffer.alloc(0))), /^empty\.wav/);
  assert.match(await finishTask(page, () => page.click("#microphone")), /^Cannot use the microphone/);
  assert.equal(await choose(page, "recording", RECORDING), "");
  assert.equal(await shownText(page), text);
});

pageTest("markup in a word or a name stays text", {}, async (page) => {
  const folder = join(scratch, "<i>model");
  cpSync(MODEL, folder, { recursive: true });
  const table = join(folder, "graph/words.txt");
  writeFileSync(table, readFileSync(table, "utf8").replace("three", "<i>three</i>"));
  assert.equal(await choose(page, "folder", folder), "");
  assert.equal(await choose(page, "recording", RECORDING), "");
  assert.equal(await shownText(page), text.replace("three", "<i>three</i>"));
  assert.equal(await page.locator("i").count(), 0);
});

pageTest("the package cancels a call, loads the model again, and gives posteriors", {}, async (page) => {
  const bytes = [zip, RECORDING].map((path) => readFileSync(path).toString("base64"));
  const seen = await page.evaluate(async (bytes) => {
    const [zip, recording] = bytes.map((text) => new Blob([Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0))]));
    const { Model } = await import("./jebena/index.js");
    const model = await Model.open(zip);
    const stopper = new AbortController();
    const cancelled = model.transcribe(recording, { signal: stopper.signal }).catch((error) => error.name);
    const busy = await model.transcribe(recording).catch((error) => error.message);
    stopper.abort();
    await cancelled;
    const frames = [];
    const utterances = await model.transcribe(recording, { onPosteriors: (frame) => frames.push(Array.from(frame)) });
    model.close();
    const closed = await model.transcribe(recording).catch((error) => error.message);
    return { cancelled: await cancelled, busy, closed, frames, utterances, ...model };
  }, bytes);

  assert.equal(seen.cancelled, "AbortError");
  assert.match(seen.busy, /busy/);
  assert.match(seen.closed, /closed/);
  assert.equal(seen.utterances.flatMap(({ words }) => words.map((word) => word.text)).join(" "), text);
  const seconds = (readFileSync(RECORDING).length - WAV_HEADER_BYTES) / BYTES_PER_SECOND;
  assert(Math.abs(seen.frames.length * seen.frameSeconds - seconds) < 2 * seen.frameSeconds);
  for (const frame of seen.frames) {
    assert(Math.abs(frame.reduce((sum, posterior) => sum + posterior) - 1) < 1e-3);
  }
  const likeliest = seen.frames.map((frame) => seen.phones[frame.indexOf(Math.max(...frame))]);
  // Those of "one four".
  assert.match(likeliest.join(" "), /W AH .*N F .*AO .*R /);
});
