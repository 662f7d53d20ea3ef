// An audio worklet, which posts its input in pieces.

/** About 40 ms, which is the most that the end of the audio loses. It is a multiple of a worklet's 128 samples. */
const PIECE_LENGTH = 2048;

// TypeScript does not know a worklet's globals.
const { AudioWorkletProcessor, registerProcessor } = /** @type {any} */ (globalThis);

class Capture extends AudioWorkletProcessor {
  #piece = new Float32Array(PIECE_LENGTH);
  #filled = 0;

  /** @param {Float32Array[][]} inputs */
  process([[samples]]) {
    if (samples) {
      this.#piece.set(samples, this.#filled);
      this.#filled += samples.length;
    }
    if (this.#filled === PIECE_LENGTH) {
      this.port.postMessage(this.#piece);
      this.#filled = 0;
    }
    return true;
  }
}

registerProcessor("jebena-capture", Capture);

export {};
