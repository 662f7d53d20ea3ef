/**
 * @typedef {object} Word
 * @property {string} text
 * @property {number} start Seconds from the start of the audio.
 * @property {number} end
 * @property {number} confidence From 0 to 1.
 */

/**
 * The words between two pauses. There is at least one.
 * @typedef {object} Utterance
 * @property {Word[]} words
 */

/**
 * @typedef {object} Progress
 * @property {"reading" | "preparing" | "recognising"} stage
 * @property {number} [fraction] How much of the stage is done. It is not known while preparing.
 */

/**
 * What a call tells while it runs.
 * @typedef {object} Listeners
 * @property {(progress: Progress) => void} [onProgress]
 * @property {(message: string) => void} [onWarning]
 * @property {(utterance: Utterance) => void} [onUtterance]
 * @property {(text: string) => void} [onPartial] The likeliest words of a live utterance so far.
 * @property {(posteriors: Float32Array) => void} [onPosteriors] The next frame's, one for each of `Model.phones`.
 */

/**
 * A zip file, or the files of a folder. Those come from `<input webkitdirectory>`, or each with its path.
 * @typedef {Blob | Iterable<File | [string, Blob]>} ModelSource
 */

// The rest passes between the page's thread and the worker.

/**
 * @typedef {object} ModelFiles
 * @property {string} root The path of the folder or the zip file.
 * @property {{path: string, blob: Blob}[]} files
 */

/**
 * @typedef {{type: "open", model: ModelFiles}
 *   | {type: "transcribe", name: string, blob: Blob}
 *   | {type: "listen", sampleRate: number}
 *   | {type: "push", samples: Float32Array}
 *   | {type: "finish"}} Request
 */

/**
 * The answers to one request end with "done" or "error". After a fatal error the worker is unfit for use.
 * @typedef {{type: "model", sampleRate: number, frameSeconds: number, phones: string[]}
 *   | {type: "progress"} & Progress
 *   | {type: "partial", text: string}
 *   | {type: "utterance", words: Word[]}
 *   | {type: "posteriors", floats: Float32Array}
 *   | {type: "warning", message: string}
 *   | {type: "error", message: string, isFatal?: boolean}
 *   | {type: "done"}} Answer
 */

export {};
