// The checks of `jebena devices --check`, on the SIMD128 kernels. The module must have the Cargo feature `check`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { instantiate } from "../js/instantiate.js";

test("the kernels match the f64 loops", async () => {
  const events = [];
  const receive = (json, length) => {
    events.push(JSON.parse(Buffer.from(wasm.memory.buffer, json, length).toString()));
  };
  const bytes = readFileSync(new URL("../js/jebena.wasm", import.meta.url));
  const wasm = await instantiate(bytes, receive);
  wasm.check();

  assert.deepEqual(events.filter(({ type }) => type !== "passed"), []);
  assert.match(events[0].name, /simd128/);
});
