import { Connection } from "./connection.js";
import { listFiles, nameOf } from "./files.js";

/** @import { Answer, ModelFiles, Request } from "./types.js" */
/** @typedef {import("./types.js").Listeners} Listeners */
/** @typedef {import("./types.js").ModelSource} ModelSource */
/** @typedef {import("./types.js").Progress} Progress */
/** @typedef {import("./types.js").Utterance} Utterance */
/** @typedef {import("./types.js").Word} Word */
/** @typedef {Listeners & {signal?: AbortSignal}} Options The signal cancels the call, which then rejects. */

/**
 * A Vosk or Kaldi model with its decoding graph, in a worker of its own. It does one call at a time.
 *
 * Cancelling a call ends the worker. The next call then loads the model again, from the same files.
 */
export class Model {
  /** The sample rate of its features. Audio of any rate is resampled. */
  sampleRate = 0;
  /** The seconds from one frame of posteriors to the next. */
  frameSeconds = 0;
  /** @type {readonly string[]} The names of its phones, or their numbers if it has no phones.txt. */
  phones = [];

  /** @type {ModelFiles | undefined} It is gone once the model is closed. */
  #files;
  /** @type {Connection | undefined} */
  #connection;
  #isBusy = false;

  /**
   * Loads a model. If a file is missing or wrong, the error names it.
   * @param {ModelSource} source
   * @param {Options} [options]
   */
  static async open(source, options = {}) {
    const model = new Model();
    model.#files = listFiles(source);
    await model.#run(options, async () => {});
    return model;
  }

  /**
   * Recognises an audio file.
   * @param {Blob} recording
   * @param {Options} [options]
   * @returns {Promise<Utterance[]>}
   */
  transcribe(recording, options = {}) {
    const name = nameOf(recording, "the recording");
    return this.#run(options, (ask) => ask({ type: "transcribe", name, blob: recording }));
  }

  /**
   * Recognises live audio, such as a microphone's, until its track ends or `options.until` is aborted.
   * @param {MediaStream} stream
   * @param {Options & {until?: AbortSignal}} [options]
   * @returns {Promise<Utterance[]>}
   */
  listen(stream, options = {}) {
    return this.#run(options, async (ask) => {
      const audio = new AudioContext();
      try {
        await ask({ type: "listen", sampleRate: audio.sampleRate });
        await capture(audio, stream, options.until, (samples) => ask({ type: "push", samples }));
      } finally {
        await audio.close();
      }
      await ask({ type: "finish" });
    });
  }

  /** Ends the worker, and so frees the model's memory. */
  close() {
    this.#files = undefined;
    this.#connection?.close(new Error("the model is closed"));
  }

  /**
   * Lets `work` ask a worker that has the model, and returns the utterances that it answers with.
   * @param {Options} options
   * @param {(ask: (request: Request) => Promise<void>) => Promise<void>} work
   */
  async #run(options, work) {
    const { signal } = options;
    signal?.throwIfAborted();
    if (!this.#files) {
      throw new Error("the model is closed");
    }
    if (this.#isBusy) {
      throw new Error("the model is busy with another call");
    }
    const loaded = this.#connection?.isOpen ? this.#connection : undefined;
    const connection = loaded ?? new Connection();
    this.#connection = connection;

    /** @type {Utterance[]} */
    const utterances = [];
    const ask = (/** @type {Request} */ request) =>
      connection.request(request, (answer) => this.#take(answer, options, utterances));
    const cancel = () => connection.close(signal?.reason);
    signal?.addEventListener("abort", cancel);
    this.#isBusy = true;
    try {
      if (!loaded) {
        await ask({ type: "open", model: this.#files }).catch((error) => {
          connection.close(error);
          throw error;
        });
      }
      await work(ask);
      return utterances;
    } finally {
      this.#isBusy = false;
      signal?.removeEventListener("abort", cancel);
    }
  }

  /**
   * @param {Answer} answer
   * @param {Listeners} listeners
   * @param {Utterance[]} utterances
   */
  #take(answer, listeners, utterances) {
    switch (answer.type) {
      case "model":
        this.sampleRate = answer.sampleRate;
        this.frameSeconds = answer.frameSeconds;
        this.phones = answer.phones;
        return;
      case "progress":
        return listeners.onProgress?.({ stage: answer.stage, fraction: answer.fraction });
      case "partial":
        return listeners.onPartial?.(answer.text);
      case "utterance":
        utterances.push({ words: answer.words });
        return listeners.onUtterance?.({ words: answer.words });
      case "posteriors":
        return listeners.onPosteriors?.(answer.floats);
      case "warning":
        return listeners.onWarning?.(answer.message);
    }
  }
}

/**
 * Hands the stream's samples to `push`, mixed to one channel. It returns at their end, and fails if a push does.
 * @param {AudioContext} audio
 * @param {MediaStream} stream
 * @param {AbortSignal | undefined} until
 * @param {(samples: Float32Array) => Promise<void>} push
 */
async function capture(audio, stream, until, push) {
  await audio.audioWorklet.addModule(new URL("./capture.js", import.meta.url));
  const worklet = new AudioWorkletNode(audio, "jebena-capture", { channelCount: 1, channelCountMode: "explicit" });
  // The worklet's output is silent, but only what leads to the speakers is sure to run.
  audio.createMediaStreamSource(stream).connect(worklet).connect(audio.destination);
  try {
    await new Promise((resolve, reject) => {
      until?.addEventListener("abort", resolve);
      worklet.port.onmessage = ({ data }) => (stream.active ? push(data).catch(reject) : resolve(undefined));
      stream.getAudioTracks()[0].addEventListener("ended", resolve);
      if (until?.aborted || !stream.active) {
        resolve(undefined);
      }
    });
  } finally {
    worklet.port.onmessage = null;
  }
}
