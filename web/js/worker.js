// Runs jebena.wasm, one request after another. src/lib.rs explains how its functions take their arguments.

import { instantiate } from "./instantiate.js";

/** @import { Answer, ModelFiles, Request } from "./types.js" */

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => number} add_argument
 * @property {() => void} add_file
 * @property {() => void} open
 * @property {() => void} transcribe
 * @property {(sampleRate: number) => void} listen
 * @property {() => void} push
 * @property {() => void} finish
 */

/** Rust allocates less than this in one piece. */
const MAX_ARGUMENT_BYTES = 2 ** 31;

/** @type {Exports} */
let wasm;
/** @type {string | undefined} Why the call that is running has failed. */
let failure;
let queue = Promise.resolve();

/** A failure after which the module is still in order. */
class Refusal extends Error {}

/** @param {MessageEvent<Request>} message */
self.onmessage = ({ data }) => {
  queue = queue.then(() => answer(data));
};

/** @param {Answer} answer */
function send(answer) {
  self.postMessage(answer);
}

/** @param {Request} request */
async function answer(request) {
  failure = undefined;
  try {
    wasm ??= await load();
    await carryOut(request);
    send({ type: "done" });
  } catch (error) {
    let message = error instanceof Error ? error.message : String(error);
    if (error instanceof WebAssembly.RuntimeError) {
      // A panic gives its message before it traps. An allocation that fails gives none.
      message = failure ?? `WebAssembly stopped, probably for lack of memory: ${message}`;
    }
    send({ type: "error", message, isFatal: !(error instanceof Refusal) });
  }
}

/** @param {Request} request */
async function carryOut(request) {
  switch (request.type) {
    case "open":
      return open(request.model);
    case "transcribe":
      addText(request.name);
      await addBlob(request.name, request.blob, () => {});
      return call(wasm.transcribe);
    case "listen":
      return call(() => wasm.listen(request.sampleRate));
    case "push":
      addBytes(new Uint8Array(request.samples.buffer));
      return call(wasm.push);
    case "finish":
      return call(wasm.finish);
  }
}

async function load() {
  const response = await fetch(new URL("jebena.wasm", import.meta.url));
  if (!response.ok) {
    throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
  }
  return /** @type {Exports} */ (await instantiate(await response.arrayBuffer(), receive));
}

/** @param {ModelFiles} model */
async function open({ root, files }) {
  const totalBytes = files.reduce((sum, file) => sum + file.blob.size, 0);
  let bytesRead = 0;
  for (const { path, blob } of files) {
    addText(path);
    await addBlob(path, blob, (count) => {
      bytesRead += count;
      send({ type: "progress", stage: "reading", fraction: bytesRead / totalBytes });
    });
    call(wasm.add_file);
  }
  send({ type: "progress", stage: "preparing" });
  addText(root);
  call(wasm.open);
}

/** @param {() => void} exported */
function call(exported) {
  exported();
  if (failure !== undefined) {
    throw new Refusal(failure);
  }
}

/**
 * Takes an event from the module.
 * @param {number} json
 * @param {number} jsonLength
 * @param {number} floats
 * @param {number} floatCount
 */
function receive(json, jsonLength, floats, floatCount) {
  const event = JSON.parse(new TextDecoder().decode(bytesAt(json, jsonLength)));
  if (event.type === "error") {
    failure = event.message;
    return;
  }
  if (event.type === "posteriors") {
    event.floats = new Float32Array(bytesAt(floats, floatCount * Float32Array.BYTES_PER_ELEMENT).slice().buffer);
  }
  send(event);
}

/**
 * A view of the module's memory, which lasts until that next grows.
 * @param {number} address It arrives as a signed number.
 * @param {number} length
 */
function bytesAt(address, length) {
  return new Uint8Array(wasm.memory.buffer, address >>> 0, length);
}

/**
 * @param {string} name
 * @param {number} length
 */
function addArgument(name, length) {
  const address = length < MAX_ARGUMENT_BYTES ? wasm.add_argument(length) : 0;
  if (address === 0) {
    throw new Error(`${name}: its ${length} bytes do not fit the browser's memory`);
  }
  return bytesAt(address, length);
}

/** @param {Uint8Array} bytes */
function addBytes(bytes) {
  addArgument("an argument", bytes.length).set(bytes);
}

/** @param {string} text */
function addText(text) {
  addBytes(new TextEncoder().encode(text));
}

/**
 * Copies a file piece by piece, so that it is never in memory twice.
 * @param {string} name
 * @param {Blob} blob
 * @param {(count: number) => void} onRead
 */
async function addBlob(name, blob, onRead) {
  const argument = addArgument(name, blob.size);
  const reader = blob.stream().getReader();
  let filled = 0;
  while (filled < blob.size) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (!value) {
      throw new Error(`${name}: cannot read it; it may have changed since it was chosen`);
    }
    argument.set(value, filled);
    filled += value.length;
    onRead(value.length);
  }
}
