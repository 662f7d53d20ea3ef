// Takes the files and folders that are dropped on the page.

/** A model folder has a few dozen. With many more, it is some other folder, and listing it could take minutes. */
const MAX_FILES = 10_000;

/**
 * Calls `take` with the first item of each drop. A folder comes as an entry, and a file as itself.
 * @param {HTMLElement} target
 * @param {(item: File | FileSystemDirectoryEntry) => void} take
 */
export function acceptDrops(target, take) {
  target.addEventListener("dragover", (event) => {
    event.preventDefault();
    event.stopPropagation();
    target.classList.add("dragged-over");
  });
  target.addEventListener("dragleave", () => target.classList.remove("dragged-over"));
  target.addEventListener("drop", (event) => {
    event.preventDefault();
    event.stopPropagation();
    target.classList.remove("dragged-over");
    const item = Array.from(event.dataTransfer?.items ?? []).find((item) => item.kind === "file");
    const entry = item?.webkitGetAsEntry();
    const dropped = entry?.isDirectory ? /** @type {FileSystemDirectoryEntry} */ (entry) : item?.getAsFile();
    if (dropped) {
      take(dropped);
    }
  });
}

/**
 * The files in a folder and below it, each with a path that begins with the folder's name.
 * @param {FileSystemDirectoryEntry} top
 */
export async function filesIn(top) {
  /** @type {[string, Blob][]} */
  const files = [];
  /** @type {FileSystemEntry[]} */
  const entries = [top];
  // The loop also reaches the entries that it adds.
  for (const entry of entries) {
    if (entries.length > MAX_FILES) {
      throw new Error(`${top.name}: it has more than ${MAX_FILES} files, so it is no model folder`);
    }
    if (entry.isDirectory) {
      entries.push(...(await entriesOf(/** @type {FileSystemDirectoryEntry} */ (entry))));
    } else {
      const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
      files.push([entry.fullPath.slice(1), file]);
    }
  }
  return files;
}

/** @param {FileSystemDirectoryEntry} folder */
async function entriesOf(folder) {
  const reader = folder.createReader();
  const entries = [];
  while (entries.length <= MAX_FILES) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) {
      break;
    }
    entries.push(...batch);
  }
  return entries;
}
