/* jebena's C library, libvosk.so. It has the interface of Vosk, so that programs written for Vosk
 * can use it unchanged. It is an independent implementation; see docs/vosk.md.
 *
 * Strings are UTF-8. Samples are one channel on the 16-bit scale, from -32768 to 32767, floats too.
 *
 * A failure is logged to standard error. The call then changes nothing, or returns NULL, -1 or an
 * empty answer. A handle that is NULL, freed or of another type is such a failure. Freeing NULL is
 * harmless.
 *
 * Any thread may call any function. Calls on one recogniser take turns.
 */
#ifndef JEBENA_VOSK_API_H
#define JEBENA_VOSK_API_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct VoskModel VoskModel;
typedef struct VoskSpkModel VoskSpkModel;
typedef struct VoskRecognizer VoskRecognizer;
typedef struct VoskBatchModel VoskBatchModel;
typedef struct VoskBatchRecognizer VoskBatchRecognizer;
typedef struct VoskTextProcessor VoskTextProcessor;

/* ---- The library ---- */

/* 0, the default, shows information, warnings and errors. -1 leaves warnings and errors, -2 errors,
 * and -3 nothing. 1 and above add detail. */
void vosk_set_log_level(int level);

/* Models that are opened after this call run their networks on the first GPU, if one works. */
void vosk_gpu_init(void);

/* A thread needs no preparation to use the GPU, so this does nothing. */
void vosk_gpu_thread_init(void);

/* ---- Models ----
 * Any number of recognisers can share one. It may be freed while they still use it. */

/* Opens a model folder or its zip file. */
VoskModel *vosk_model_new(const char *folder);
void vosk_model_free(VoskModel *model);

/* The word's number in the model's vocabulary, or -1 if it is not there. */
int vosk_model_find_word(VoskModel *model, const char *word);

/* Opens the folder of a model that gives a vector for a speaker's voice. */
VoskSpkModel *vosk_spk_model_new(const char *folder);
void vosk_spk_model_free(VoskSpkModel *model);

/* ---- Recognisers ---- */

/* A recogniser for one stream. Audio of a higher rate than the model's is resampled. A lower rate
 * is refused, unless the model's feature options say --allow-upsample=true. */
VoskRecognizer *vosk_recognizer_new(VoskModel *model, float sample_rate);
/* The same, followed by vosk_recognizer_set_spk_model. */
VoskRecognizer *vosk_recognizer_new_spk(VoskModel *model, float sample_rate, VoskSpkModel *speakers);
/* The same, followed by vosk_recognizer_set_grm. */
VoskRecognizer *vosk_recognizer_new_grm(VoskModel *model, float sample_rate, const char *grammar);
void vosk_recognizer_free(VoskRecognizer *recognizer);

/* Adds "spk" and "spk_frames" to each result that has enough speech. Fails within an utterance. */
void vosk_recognizer_set_spk_model(VoskRecognizer *recognizer, VoskSpkModel *speakers);

/* Expects only the words of some phrases, given as a JSON list: ["lights on", "stop", "[unk]"].
 * [] restores the model's own grammar. Fails within an utterance. A model without HCLr.fst ignores
 * it, with a warning. */
void vosk_recognizer_set_grm(VoskRecognizer *recognizer, const char *grammar);

/* Above 0, a result is a list of up to this many "alternatives", the best first. */
void vosk_recognizer_set_max_alternatives(VoskRecognizer *recognizer, int count);
/* Whether a result lists its words with their times, as "result". */
void vosk_recognizer_set_words(VoskRecognizer *recognizer, int is_on);
/* Whether a partial result does so, as "partial_result". */
void vosk_recognizer_set_partial_words(VoskRecognizer *recognizer, int is_on);
/* Whether alternatives come as NLSML, which is XML, and not as JSON. */
void vosk_recognizer_set_nlsml(VoskRecognizer *recognizer, int is_on);

/* How long a pause ends an utterance, as a factor on the model's own lengths. */
typedef enum VoskEpMode {
    VOSK_EP_ANSWER_DEFAULT = 0,  /* 1 */
    VOSK_EP_ANSWER_SHORT = 1,    /* 0.75 */
    VOSK_EP_ANSWER_LONG = 2,     /* 1.5 */
    VOSK_EP_ANSWER_VERY_LONG = 3 /* 4 */
} VoskEndpointerMode;

void vosk_recognizer_set_endpointer_mode(VoskRecognizer *recognizer, VoskEndpointerMode mode);

/* An utterance ends after initial_silence seconds without speech, after a pause of final_silence
 * seconds, or when it is max_length seconds long. The pause must be up to a second longer if the
 * sentence seems unfinished. This call and the one above each undo the other. */
void vosk_recognizer_set_endpointer_delays(VoskRecognizer *recognizer, float initial_silence, float final_silence,
                                           float max_length);

/* Each takes the next audio. It returns 1 if the utterance has ended and its result should be
 * taken, 0 if it goes on, and -1 on failure. The first takes the bytes of 16-bit samples. */
int vosk_recognizer_accept_waveform(VoskRecognizer *recognizer, const char *bytes, int byte_count);
int vosk_recognizer_accept_waveform_s(VoskRecognizer *recognizer, const short *samples, int sample_count);
int vosk_recognizer_accept_waveform_f(VoskRecognizer *recognizer, const float *samples, int sample_count);

/* The next three never return NULL. The string belongs to the recogniser, and lasts until the next
 * of these calls. Times are in seconds from the first audio that the recogniser was given. */

/* Ends the utterance, and gives its "text". The stream goes on. */
const char *vosk_recognizer_result(VoskRecognizer *recognizer);
/* Gives the words so far, as "partial". They may still change. */
const char *vosk_recognizer_partial_result(VoskRecognizer *recognizer);
/* Ends the stream, and gives the result of its last utterance. Another stream may follow. */
const char *vosk_recognizer_final_result(VoskRecognizer *recognizer);

/* Drops the utterance. The stream goes on. */
void vosk_recognizer_reset(VoskRecognizer *recognizer);

/* ---- Batches ----
 * A batch model recognises its streams in the background, on a thread for each core. */

VoskBatchModel *vosk_batch_model_new(const char *folder);
void vosk_batch_model_free(VoskBatchModel *model);
/* Waits until all audio that the model's streams were given has been recognised. */
void vosk_batch_model_wait(VoskBatchModel *model);

VoskBatchRecognizer *vosk_batch_recognizer_new(VoskBatchModel *model, float sample_rate);
void vosk_batch_recognizer_free(VoskBatchRecognizer *recognizer);

/* Copies the bytes of 16-bit samples into the stream's queue, and returns at once. */
void vosk_batch_recognizer_accept_waveform(VoskBatchRecognizer *recognizer, const char *bytes, int byte_count);
/* Queues the end of the stream, which gives a last result. */
void vosk_batch_recognizer_finish_stream(VoskBatchRecognizer *recognizer);
/* Whether results come as NLSML, and not as JSON with timed words. */
void vosk_batch_recognizer_set_nlsml(VoskBatchRecognizer *recognizer, int is_on);

/* The oldest result, or "" if there is none. The string lasts until it is popped. */
const char *vosk_batch_recognizer_front_result(VoskBatchRecognizer *recognizer);
/* Drops the oldest result, unless the call above has just said that there is none. */
void vosk_batch_recognizer_pop(VoskBatchRecognizer *recognizer);
/* How many of the stream's chunks, of up to 0.2 s each, have not been recognised yet. */
int vosk_batch_recognizer_get_pending_chunks(VoskBatchRecognizer *recognizer);

/* ---- Inverse text normalisation ---- */

/* Reads two OpenFst files whose labels are bytes. */
VoskTextProcessor *vosk_text_processor_new(const char *tagger_file, const char *verbalizer_file);
void vosk_text_processor_free(VoskTextProcessor *processor);

/* Rewrites text by the cheapest path through the tagger, and then through the verbalizer. The
 * result is empty if either has no path. Release it with free(). */
char *vosk_text_processor_itn(VoskTextProcessor *processor, const char *text);

#ifdef __cplusplus
}
#endif

#endif
