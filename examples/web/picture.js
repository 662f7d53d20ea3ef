// Draws phone posteriors: a row for each phone, and time from left to right, with the words on top.

/** @import { Model, Word } from "./jebena/index.js" */

// Sizes, in CSS pixels.
const ROW_HEIGHT = 14;
const LABEL_WIDTH = 40;
const HEADER_HEIGHT = 22;
const AXIS_HEIGHT = 20;
/** A short recording is stretched to fill the picture. Of a long one, it shows a part at this scale. */
const MIN_PIXELS_PER_SECOND = 100;
/** Posteriors are kept as bytes, so that hours of audio take little memory. */
const LEVELS = 255;
/** Drawing at the screen's rate would take a small machine's time from the recogniser. */
const REDRAW_MILLISECONDS = 200;

export class Picture {
  #canvas;
  #slider;
  /** @type {Pick<Model, "phones" | "frameSeconds">} */
  #model = { phones: [], frameSeconds: 1 };
  /** @type {Uint8Array[]} */
  #frames = [];
  /** @type {Word[]} */
  #words = [];
  #isDrawRequested = false;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLInputElement} slider Chooses the first frame that shows. At its end, it follows new frames.
   */
  constructor(canvas, slider) {
    this.#canvas = canvas;
    this.#slider = slider;
    slider.addEventListener("input", () => this.#requestDraw());
    addEventListener("resize", () => this.#requestDraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#requestDraw());
  }

  /** @param {Model} model */
  clear(model) {
    this.#model = model;
    this.#frames = [];
    this.#words = [];
    this.#slider.max = "0";
    this.#requestDraw();
  }

  /** @param {Float32Array} posteriors */
  addFrame(posteriors) {
    this.#frames.push(Uint8Array.from(posteriors, (posterior) => Math.round(posterior * LEVELS)));
    this.#requestDraw();
  }

  /** @param {Word[]} words */
  addWords(words) {
    this.#words.push(...words);
    this.#requestDraw();
  }

  #requestDraw() {
    if (!this.#isDrawRequested) {
      this.#isDrawRequested = true;
      setTimeout(() => this.#draw(), REDRAW_MILLISECONDS);
    }
  }

  #draw() {
    this.#isDrawRequested = false;
    const { phones, frameSeconds } = this.#model;
    const width = this.#canvas.clientWidth;
    const plotWidth = width - LABEL_WIDTH;
    const plotHeight = phones.length * ROW_HEIGHT;
    const framesThatFit = Math.floor(plotWidth / MIN_PIXELS_PER_SECOND / frameSeconds);
    if (framesThatFit <= 0) {
      return;
    }
    const firstFrame = this.#moveSlider(framesThatFit);
    const frames = this.#frames.slice(firstFrame, firstFrame + framesThatFit);
    const frameWidth = plotWidth / Math.max(frames.length, 1);
    const start = firstFrame * frameSeconds;
    const end = start + frames.length * frameSeconds;
    const xOf = (/** @type {number} */ seconds) => ((seconds - start) / frameSeconds) * frameWidth;

    const pen = this.#resize(width, HEADER_HEIGHT + plotHeight + AXIS_HEIGHT);
    const style = getComputedStyle(this.#canvas);
    pen.translate(LABEL_WIDTH, HEADER_HEIGHT);
    pen.textBaseline = "middle";

    pen.font = `11px ${style.fontFamily}`;
    for (const [row, name] of phones.entries()) {
      pen.fillStyle = style.borderColor;
      pen.fillRect(0, row * ROW_HEIGHT, plotWidth, 0.5);
      pen.fillStyle = style.color;
      pen.fillText(name, -LABEL_WIDTH, (row + 0.5) * ROW_HEIGHT, LABEL_WIDTH - 4);
    }
    for (let second = Math.ceil(start); second < end; second++) {
      pen.fillRect(xOf(second), plotHeight, 1, AXIS_HEIGHT / 2);
      pen.fillText(`${second} s`, xOf(second) + 4, plotHeight + AXIS_HEIGHT / 2);
    }

    pen.font = `13px ${style.fontFamily}`;
    for (const word of this.#words.filter((word) => word.start >= start && word.start < end)) {
      pen.fillStyle = style.borderColor;
      pen.fillRect(xOf(word.start), -HEADER_HEIGHT, 1, HEADER_HEIGHT + plotHeight);
      pen.fillStyle = style.color;
      pen.fillText(word.text, xOf(word.start) + 3, -HEADER_HEIGHT / 2, xOf(word.end) - xOf(word.start) - 4);
    }

    if (frames.length > 0) {
      pen.imageSmoothingEnabled = false;
      pen.drawImage(imageOf(frames, style.accentColor), 0, 0, plotWidth, plotHeight);
    }
  }

  /**
   * Fits the slider to the frames, and returns the first one to show.
   * @param {number} framesThatFit
   */
  #moveSlider(framesThatFit) {
    const slider = this.#slider;
    const isFollowing = slider.value === slider.max;
    slider.max = String(Math.max(0, this.#frames.length - framesThatFit));
    slider.hidden = slider.max === "0";
    if (isFollowing) {
      slider.value = slider.max;
    }
    slider.ariaValueText = `from ${(slider.valueAsNumber * this.#model.frameSeconds).toFixed(1)} seconds`;
    return slider.valueAsNumber;
  }

  /**
   * Clears the canvas, and returns a pen that draws in CSS pixels.
   * @param {number} width
   * @param {number} height
   */
  #resize(width, height) {
    this.#canvas.width = Math.round(width * devicePixelRatio);
    this.#canvas.height = Math.round(height * devicePixelRatio);
    const pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }
}

/**
 * An image with one pixel for each posterior, which is that pixel's opacity.
 * @param {Uint8Array[]} frames
 * @param {string} colour
 */
function imageOf(frames, colour) {
  const opacities = new ImageData(frames.length, frames[0].length);
  for (let column = 0; column < opacities.width; column++) {
    for (let row = 0; row < opacities.height; row++) {
      opacities.data[4 * (row * opacities.width + column) + 3] = frames[column][row];
    }
  }
  const image = new OffscreenCanvas(opacities.width, opacities.height);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (image.getContext("2d"));
  pen.putImageData(opacities, 0, 0);
  pen.globalCompositeOperation = "source-in";
  pen.fillStyle = colour;
  pen.fillRect(0, 0, image.width, image.height);
  return image;
}
