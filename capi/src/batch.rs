//! The batch calls: many streams that are recognised in the background.
//!
//! A call that brings audio only puts it into its stream's queue. A pool of threads works the queues
//! off, and puts answers into a second queue. A thread takes one chunk from each of several streams,
//! which then share the network's multiplies. No stream is with two threads at once.
//!
//! ```text
//! accept_waveform, finish_stream ─> chunks ─> a thread of the pool ─> answers ─> front_result, pop
//! ```

use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use jebena::{Recognition, Recognizer, RecognizerModel};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::answers;
use crate::boundary::{self, guard, lock};
use crate::handles::{Handle, Registry};
use crate::models::open_model;

/// Audio is queued in chunks of at most a fifth of a second. An utterance can end after each.
const CHUNKS_PER_SECOND: u32 = 5;
/// The most streams that a thread takes at once. More would gain little, and delay the first one's answer.
const MAX_STREAMS_TOGETHER: usize = 16;
/// What an error on one of the pool's threads is logged under.
const TASK: &str = "vosk_batch_recognizer";

static MODELS: Registry<BatchModel> = Registry::new("VoskBatchModel");
static STREAMS: Registry<Stream> = Registry::new("VoskBatchRecognizer");

struct BatchModel {
    model: RecognizerModel,
    pool: ThreadPool,
    /// The streams that have chunks, and that no thread has taken. The pool has a task for each.
    waiting: Mutex<VecDeque<Arc<Stream>>>,
    /// How many of its streams have chunks that are not done.
    busy_streams: Mutex<usize>,
    all_done: Condvar,
}

struct Stream {
    model: Arc<BatchModel>,
    chunk_len: usize,
    /// Only the pool uses it, so the caller never waits for this lock.
    recognizer: Mutex<Recognizer>,
    queues: Mutex<Queues>,
}

#[derive(Default)]
struct Queues {
    /// The chunks that no thread has taken yet.
    chunks: VecDeque<Chunk>,
    /// Those, and the one that a thread is working on. Above 0, the stream is waiting or taken.
    pending: usize,
    answers: VecDeque<CString>,
    /// Whether `front_result` has just found no answer. Bindings call `pop` even then, and that
    /// must not drop an answer that came in between.
    showed_nothing: bool,
    is_nlsml: bool,
}

enum Chunk {
    Audio(Vec<f32>),
    End,
}

impl Stream {
    fn enqueue(self: &Arc<Self>, chunk: Chunk) -> Result<()> {
        let mut queues = lock(&self.queues)?;
        queues.chunks.push_back(chunk);
        queues.pending += 1;
        if queues.pending == 1 {
            *lock(&self.model.busy_streams)? += 1;
            self.schedule()?;
        }
        Ok(())
    }

    /// Puts the stream behind the others that wait.
    fn schedule(self: &Arc<Self>) -> Result<()> {
        lock(&self.model.waiting)?.push_back(Arc::clone(self));
        let model = Arc::clone(&self.model);
        self.model.pool.spawn_fifo(move || {
            guard(TASK, || model.work());
        });
        Ok(())
    }

    /// Counts a chunk as done, and queues the utterance that ended with it.
    fn complete(self: &Arc<Self>, recognition: Option<Recognition>) -> Result<()> {
        let mut queues = lock(&self.queues)?;
        if let Some(recognition) = recognition {
            let answer = answers::of_batch(&recognition, queues.is_nlsml);
            queues.answers.push_back(boundary::c_string(answer));
        }
        queues.pending -= 1;
        if queues.pending > 0 {
            self.schedule()?;
        } else {
            *lock(&self.model.busy_streams)? -= 1;
            self.model.all_done.notify_all();
        }
        Ok(())
    }
}

impl BatchModel {
    /// Takes a thread's share of the streams, if any still wait, and does one chunk of each.
    fn work(&self) -> Result<()> {
        let share = lock(&self.busy_streams)?.div_ceil(self.pool.current_num_threads());
        let streams: Vec<_> = {
            let mut waiting = lock(&self.waiting)?;
            let count = share.min(MAX_STREAMS_TOGETHER).min(waiting.len());
            waiting.drain(..count).collect()
        };
        // A chunk that fails is still counted as done, so that nobody waits for ever.
        let mut recognitions = vec![None; streams.len()];
        guard(TASK, || recognise(&streams, &mut recognitions));
        for (stream, recognition) in streams.iter().zip(recognitions) {
            guard(TASK, || stream.complete(recognition));
        }
        Ok(())
    }
}

/// A chunk of audio, and where it goes.
struct Push<'a> {
    recognizer: MutexGuard<'a, Recognizer>,
    samples: Vec<f32>,
    recognition: &'a mut Option<Recognition>,
}

/// Recognises the next chunk of each stream, and notes the utterance that ends with it, if any. The
/// end of a stream always gives one.
fn recognise(streams: &[Arc<Stream>], recognitions: &mut [Option<Recognition>]) -> Result<()> {
    let mut pushes = Vec::new();
    for (stream, recognition) in streams.iter().zip(recognitions) {
        let chunk = lock(&stream.queues)?.chunks.pop_front();
        let Some(mut recognizer) = guard(TASK, || lock(&stream.recognizer)) else {
            continue;
        };
        match chunk {
            Some(Chunk::Audio(samples)) => pushes.push(Push {
                recognizer,
                samples,
                recognition,
            }),
            Some(Chunk::End) => {
                *recognition = guard(TASK, || Ok(recognizer.finish()?.unwrap_or_default()));
            }
            None => {}
        }
    }

    let audio = pushes
        .iter_mut()
        .map(|push| (&mut *push.recognizer, &push.samples[..]));
    let endpoints = Recognizer::push_all(audio);
    for (mut push, is_endpoint) in pushes.into_iter().zip(endpoints) {
        if guard(TASK, || Ok(is_endpoint?)) == Some(true) {
            *push.recognition = guard(TASK, || Ok(push.recognizer.result()?)).flatten();
        }
    }
    Ok(())
}

/// Runs the body of the function `name` on a stream's queues.
fn with_queues<T>(name: &str, handle: Handle, body: impl FnOnce(&mut Queues) -> T) -> Option<T> {
    guard(name, || Ok(body(&mut *lock(&STREAMS.get(handle)?.queues)?)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_batch_model_new(folder: *const c_char) -> Handle {
    MODELS.create("vosk_batch_model_new", || {
        // SAFETY: The caller passes a string.
        let folder = unsafe { boundary::path(folder) }?;
        Ok(BatchModel {
            model: open_model(folder)?,
            pool: ThreadPoolBuilder::new().build()?,
            waiting: Mutex::default(),
            busy_streams: Mutex::new(0),
            all_done: Condvar::new(),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_model_free(model: Handle) {
    MODELS.free("vosk_batch_model_free", model);
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_model_wait(model: Handle) {
    guard("vosk_batch_model_wait", || {
        let model = MODELS.get(model)?;
        let busy_streams = lock(&model.busy_streams)?;
        let idle = model.all_done.wait_while(busy_streams, |count| *count > 0);
        drop(idle.unwrap_or_else(PoisonError::into_inner));
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_new(model: Handle, sample_rate: f32) -> Handle {
    STREAMS.create("vosk_batch_recognizer_new", || {
        let model = MODELS.get(model)?;
        let sample_rate = boundary::sample_rate(sample_rate)?;
        Ok(Stream {
            recognizer: Mutex::new(Recognizer::new(&model.model, sample_rate)?),
            model,
            chunk_len: sample_rate.div_ceil(CHUNKS_PER_SECOND) as usize,
            queues: Mutex::default(),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_free(handle: Handle) {
    // Nobody can ask for the answers any more, so the audio that waits is dropped.
    if let Ok(stream) = STREAMS.get(handle)
        && let Ok(mut queues) = lock(&stream.queues)
    {
        queues.chunks.clear();
        queues.pending = queues.pending.min(1);
    }
    STREAMS.free("vosk_batch_recognizer_free", handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_batch_recognizer_accept_waveform(
    handle: Handle,
    bytes: *const c_char,
    length: c_int,
) {
    guard("vosk_batch_recognizer_accept_waveform", || {
        let stream = STREAMS.get(handle)?;
        // SAFETY: The caller passes that many bytes.
        let bytes = unsafe { boundary::array(bytes, length) }?;
        for chunk in bytes.chunks(stream.chunk_len * size_of::<i16>()) {
            stream.enqueue(Chunk::Audio(boundary::from_shorts(chunk)))?;
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_finish_stream(handle: Handle) {
    guard("vosk_batch_recognizer_finish_stream", || {
        STREAMS.get(handle)?.enqueue(Chunk::End)
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_set_nlsml(handle: Handle, is_on: c_int) {
    with_queues("vosk_batch_recognizer_set_nlsml", handle, |queues| {
        queues.is_nlsml = is_on != 0;
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_front_result(handle: Handle) -> *const c_char {
    let answer = with_queues("vosk_batch_recognizer_front_result", handle, |queues| {
        queues.showed_nothing = queues.answers.is_empty();
        queues.answers.front().map(|answer| answer.as_ptr())
    });
    answer.flatten().unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_pop(handle: Handle) {
    with_queues("vosk_batch_recognizer_pop", handle, |queues| {
        if !queues.showed_nothing {
            queues.answers.pop_front();
        }
        queues.showed_nothing = false;
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_batch_recognizer_get_pending_chunks(handle: Handle) -> c_int {
    let name = "vosk_batch_recognizer_get_pending_chunks";
    let pending = with_queues(name, handle, |queues| queues.pending);
    c_int::try_from(pending.unwrap_or(0)).unwrap_or(c_int::MAX)
}
