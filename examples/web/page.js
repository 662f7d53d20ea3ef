// Connects the page's controls to a model. Whatever comes from a file is set as text, and never as HTML.

import { acceptDrops, filesIn } from "./dropped.js";
import { Model } from "./jebena/index.js";
import { Picture } from "./picture.js";

/** @import { Listeners, ModelSource, Progress, Utterance } from "./jebena/index.js" */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} _type
 */
function element(id, _type) {
  return /** @type {T} */ (document.getElementById(id));
}

const chooseZip = element("choose-zip", HTMLButtonElement);
const chooseRecording = element("choose-recording", HTMLButtonElement);
const microphone = element("microphone", HTMLButtonElement);
const stop = element("stop", HTMLButtonElement);
const modelName = element("model", HTMLElement);
const status = element("status", HTMLElement);
const progress = element("progress", HTMLProgressElement);
const error = element("error", HTMLElement);
const warnings = element("warnings", HTMLElement);
const results = element("results", HTMLElement);
const transcript = element("transcript", HTMLElement);
const utterances = element("utterances", HTMLElement);
const partial = element("partial", HTMLElement);
const picture = new Picture(element("picture", HTMLCanvasElement), element("position", HTMLInputElement));

const STAGES = { reading: "Reading the model…", preparing: "Preparing the model…", recognising: "Recognising…" };

/** @type {Model | undefined} */
let model;
/** The latest task. */
let running = { stopper: new AbortController(), ended: Promise.resolve() };

/** @type {Listeners} */
const listeners = {
  onProgress: ({ stage, fraction }) => showProgress(STAGES[stage], fraction),
  onWarning: (message) => warnings.append(create("li", "", message)),
  onUtterance: showUtterance,
  onPartial: (text) => keepingEndInView(() => (partial.textContent = text)),
  onPosteriors: showFrame,
};

onChoice(chooseZip, "zip", ([zip]) => start((signal) => load(zip.name, zip, signal)));
onChoice(element("choose-folder", HTMLButtonElement), "folder", (files) => {
  const [name] = files[0].webkitRelativePath.split("/");
  start((signal) => load(name, files, signal));
});
onChoice(chooseRecording, "recording", ([recording]) => start((signal) => transcribe(recording, signal)));
microphone.addEventListener("click", () => start(listen));
stop.addEventListener("click", () => running.stopper.abort());
acceptDrops(element("model-step", HTMLElement), dropModel);
acceptDrops(element("audio-step", HTMLElement), dropRecording);
// A drop beside the two steps would make the browser leave the page for the file.
acceptDrops(document.documentElement, (item) => (model ? dropRecording(item) : dropModel(item)));

/**
 * Lets a button open the dialog of a file input.
 * @param {HTMLButtonElement} button
 * @param {string} inputId
 * @param {(files: File[]) => void} take
 */
function onChoice(button, inputId, take) {
  const input = element(inputId, HTMLInputElement);
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = Array.from(input.files ?? []);
    // Otherwise choosing the same file again would be no change.
    input.value = "";
    if (files.length > 0) {
      take(files);
    }
  });
}

/** @param {File | FileSystemDirectoryEntry} item */
function dropModel(item) {
  start(async (signal) => load(item.name, item instanceof File ? item : await filesIn(item), signal));
}

/** @param {File | FileSystemDirectoryEntry} item */
function dropRecording(item) {
  if (item instanceof File) {
    start((signal) => transcribe(item, signal));
  } else {
    error.textContent = `${item.name}: it is a folder; drop one recording`;
  }
}

/** @typedef {(signal: AbortSignal) => Promise<string>} Task It ends when the signal says so, and returns a status. */

/**
 * Stops the running task, and then runs this one.
 * @param {Task} task
 */
function start(task) {
  running.stopper.abort();
  const stopper = new AbortController();
  running = { stopper, ended: running.ended.then(() => run(task, stopper.signal)) };
}

/**
 * @param {Task} task
 * @param {AbortSignal} signal
 */
async function run(task, signal) {
  error.textContent = "";
  warnings.replaceChildren();
  stop.hidden = false;
  try {
    status.textContent = await task(signal);
  } catch (failure) {
    status.textContent = signal.aborted ? "Stopped." : "That did not work.";
    if (!signal.aborted) {
      error.textContent = failure instanceof Error ? failure.message : String(failure);
    }
  }
  if (document.activeElement === stop) {
    (model ? chooseRecording : chooseZip).focus();
  }
  stop.hidden = true;
  progress.hidden = true;
}

/**
 * A model that fails to load leaves the last one in use.
 * @param {string} name
 * @param {ModelSource} source
 * @param {AbortSignal} signal
 */
async function load(name, source, signal) {
  showProgress(STAGES.reading);
  const opened = await Model.open(source, { ...listeners, signal });
  model?.close();
  model = opened;
  modelName.textContent = `${name}: ${model.sampleRate / 1000} kHz, ${model.phones.length} phones`;
  chooseRecording.disabled = false;
  microphone.disabled = false;
  return "The model is ready.";
}

/**
 * @param {File} recording
 * @param {AbortSignal} signal
 */
async function transcribe(recording, signal) {
  const model = beginResults();
  showProgress(STAGES.recognising);
  const began = performance.now();
  const heard = await model.transcribe(recording, { ...listeners, signal });
  const seconds = (performance.now() - began) / 1000;
  return `Done: ${countWords(heard)} in ${recording.name}, which took ${seconds.toFixed(1)} s.`;
}

/** @param {AbortSignal} until */
async function listen(until) {
  stop.focus();
  status.textContent = "Waiting for the microphone…";
  const stream = await openMicrophone();
  try {
    const model = beginResults();
    const showListening = () => {
      progress.hidden = true;
      setStatus("Listening…");
    };
    showListening();
    const heard = await model.listen(stream, {
      ...listeners,
      until,
      // After a stop the model loads again, and shows that progress until the first frame.
      onPosteriors: (posteriors) => {
        showListening();
        showFrame(posteriors);
      },
    });
    return `Done: ${countWords(heard)} from the microphone.`;
  } finally {
    stream.getTracks().forEach((track) => track.stop());
  }
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("A browser offers its microphone only to pages from https or localhost.");
  }
  // These filters are made for calls, and the models were trained on audio without them.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  return navigator.mediaDevices.getUserMedia({ audio }).catch((failure) => {
    throw new Error(`Cannot use the microphone: ${failure.message || failure.name}`);
  });
}

/** Clears the results, and returns the model that is to make new ones. */
function beginResults() {
  if (!model) {
    throw new Error("Choose a model first.");
  }
  results.hidden = true;
  utterances.replaceChildren();
  partial.textContent = "";
  picture.clear(model);
  return model;
}

/** @param {Utterance[]} heard */
function countWords(heard) {
  const count = heard.flatMap((utterance) => utterance.words).length;
  return count === 1 ? "1 word" : `${count} words`;
}

/**
 * A screen reader reads the status out whenever it is set, so it is set only when it changes.
 * @param {string} text
 */
function setStatus(text) {
  if (status.textContent !== text) {
    status.textContent = text;
  }
}

/**
 * @param {string} text
 * @param {Progress["fraction"]} [fraction]
 */
function showProgress(text, fraction) {
  setStatus(text);
  progress.hidden = false;
  if (fraction === undefined) {
    progress.removeAttribute("value");
  } else {
    progress.value = fraction;
  }
}

/** @param {Float32Array} posteriors */
function showFrame(posteriors) {
  results.hidden = false;
  picture.addFrame(posteriors);
}

/** @param {Utterance} utterance */
function showUtterance({ words }) {
  const line = create("p", "utterance", "");
  line.dir = "auto";
  for (const word of words) {
    const box = create("span", "word", "");
    const time = `${word.start.toFixed(2)}–${word.end.toFixed(2)}`;
    box.append(create("span", "text", word.text), create("span", "time", time));
    line.append(box, " ");
  }
  keepingEndInView(() => utterances.append(line));
  picture.addWords(words);
}

/**
 * Changes the transcript. It scrolls along, unless the reader has scrolled back.
 * @param {() => void} change
 */
function keepingEndInView(change) {
  const wasAtEnd = transcript.scrollHeight - transcript.scrollTop <= transcript.clientHeight + 1;
  change();
  if (wasAtEnd) {
    transcript.scrollTop = transcript.scrollHeight;
  }
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {string} text
 */
function create(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}
