/** @import { ModelFiles, ModelSource } from "./types.js" */

/** WebAssembly addresses 4 GiB, and a model needs as much again as its files while it is prepared. */
const MAX_MODEL_BYTES = 2 ** 31;

/**
 * Lists a model's files under one root. It reads none, so a folder that is far too large is refused at once.
 * @param {ModelSource} source
 * @returns {ModelFiles}
 */
export function listFiles(source) {
  const model = source instanceof Blob ? listZip(source) : listFolder(source);
  const bytes = model.files.reduce((sum, file) => sum + file.blob.size, 0);
  if (bytes >= MAX_MODEL_BYTES) {
    const gibibytes = (bytes / 2 ** 30).toFixed(1);
    throw new Error(`${model.root}: it holds ${gibibytes} GiB, and a model in a browser must be under 2 GiB`);
  }
  return model;
}

/**
 * @param {Blob} blob
 * @param {string} fallback For a blob that is no file.
 */
export function nameOf(blob, fallback) {
  return (blob instanceof File && blob.name) || fallback;
}

/** @param {Blob} blob */
function listZip(blob) {
  const path = nameOf(blob, "model.zip");
  return { root: path, files: [{ path, blob }] };
}

/** @param {Iterable<File | [string, Blob]>} entries */
function listFolder(entries) {
  const files = Array.from(entries, (entry) =>
    entry instanceof File
      ? { path: entry.webkitRelativePath || entry.name, blob: entry }
      : { path: entry[0], blob: entry[1] },
  );
  if (files.length === 0) {
    throw new Error("the folder has no files");
  }
  const [root] = files[0].path.split("/");
  if (root && files.every((file) => file.path.startsWith(`${root}/`))) {
    return { root, files };
  }
  return { root: "model", files: files.map(({ path, blob }) => ({ path: `model/${path}`, blob })) };
}
