/** @import { Answer, Request } from "./types.js" */

/**
 * @typedef {object} Pending
 * @property {(answer: Answer) => void} onAnswer
 * @property {() => void} resolve
 * @property {(reason: unknown) => void} reject
 */

/** A worker, and the requests that it has yet to finish. It answers them in order. */
export class Connection {
  #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  /** @type {Pending[]} */
  #pending = [];
  /** @type {unknown} */
  #reasonForClosing;
  isOpen = true;

  constructor() {
    this.#worker.onmessage = ({ data }) => this.#receive(data);
    this.#worker.onerror = (event) => this.close(new Error(`the worker failed: ${event.message ?? "it did not load"}`));
  }

  /**
   * @param {Request} request
   * @param {(answer: Answer) => void} onAnswer
   * @returns {Promise<void>}
   */
  request(request, onAnswer) {
    if (!this.isOpen) {
      return Promise.reject(this.#reasonForClosing);
    }
    return new Promise((resolve, reject) => {
      this.#worker.postMessage(request);
      this.#pending.push({ onAnswer, resolve, reject });
    });
  }

  /**
   * Ends the worker, even in the middle of a request.
   * @param {unknown} reason What the unfinished requests fail with.
   */
  close(reason) {
    this.isOpen = false;
    this.#reasonForClosing ??= reason;
    this.#worker.terminate();
    for (const request of this.#pending.splice(0)) {
      request.reject(reason);
    }
  }

  /** @param {Answer} answer */
  #receive(answer) {
    if (answer.type === "done") {
      this.#pending.shift()?.resolve();
    } else if (answer.type !== "error") {
      this.#pending[0]?.onAnswer(answer);
    } else if (answer.isFatal) {
      this.close(new Error(answer.message));
    } else {
      this.#pending.shift()?.reject(new Error(answer.message));
    }
  }
}
