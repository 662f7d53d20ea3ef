/* Uses libvosk.so as a C program does. `run` prepares the files that it opens. */
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vosk_api.h"

#define RATE 8000
#define WAV_HEADER_BYTES 44
#define SAID "two seven zero eight"
#define SAID_AS_JSON "{\n  \"text\" : \"" SAID "\"\n}"
#define NO_TEXT "{\"text\": \"\"}"

#define CHECK(holds) check(holds, #holds, __LINE__)
#define SAME(text, wanted) check_text(text, wanted, 1, __LINE__)
#define HOLDS(text, wanted) check_text(text, wanted, 0, __LINE__)

static short speech[3 * RATE];
static int speech_len;
static const short silence[RATE / 5] = {0};

static void check(int holds, const char *what, int line) {
    if (!holds) {
        fprintf(stderr, "check.c:%d: not true: %s\n", line, what);
        exit(1);
    }
}

static void check_text(const char *text, const char *wanted, int is_whole, int line) {
    check(text != NULL, "the text is not NULL", line);
    if (is_whole ? strcmp(text, wanted) != 0 : strstr(text, wanted) == NULL) {
        fprintf(stderr, "check.c:%d: wanted\n%s\nbut got\n%s\n", line, wanted, text);
        exit(1);
    }
}

static void load_audio(void) {
    FILE *file = fopen("sample2.wav", "rb");
    CHECK(file && fseek(file, WAV_HEADER_BYTES, SEEK_SET) == 0);
    speech_len = (int)fread(speech, sizeof *speech, 3 * RATE, file);
    fclose(file);
}

static const char *recognise(VoskRecognizer *recognizer) {
    CHECK(vosk_recognizer_accept_waveform_s(recognizer, speech, speech_len) == 0);
    return vosk_recognizer_final_result(recognizer);
}

/* Gives the speech, and then counts the fifths of a second of silence until the utterance ends. */
static int pause_until_endpoint(VoskRecognizer *recognizer) {
    int pieces = 1;
    CHECK(vosk_recognizer_accept_waveform_s(recognizer, speech, speech_len) == 0);
    while (vosk_recognizer_accept_waveform_s(recognizer, silence, RATE / 5) == 0) {
        CHECK(++pieces < 50);
    }
    HOLDS(vosk_recognizer_result(recognizer), SAID);
    vosk_recognizer_final_result(recognizer);
    return pieces;
}

static void each_type_of_sample_gives_the_words(VoskModel *model) {
    static float floats[3 * RATE];
    static char unaligned[sizeof speech + 1];
    VoskRecognizer *recognizer = vosk_recognizer_new(model, RATE);
    SAME(vosk_recognizer_partial_result(recognizer), NO_TEXT);
    SAME(recognise(recognizer), SAID_AS_JSON);

    for (int i = 0; i < speech_len; i++) {
        floats[i] = speech[i];
    }
    CHECK(vosk_recognizer_accept_waveform_f(recognizer, floats, speech_len) == 0);
    HOLDS(vosk_recognizer_partial_result(recognizer), "{\n  \"partial\" : \"two seven");
    SAME(vosk_recognizer_final_result(recognizer), SAID_AS_JSON);

    memcpy(unaligned + 1, speech, sizeof speech);
    CHECK(vosk_recognizer_accept_waveform(recognizer, unaligned + 1, 2 * speech_len) == 0);
    SAME(vosk_recognizer_final_result(recognizer), SAID_AS_JSON);
    SAME(vosk_recognizer_result(recognizer), NO_TEXT);
    vosk_recognizer_free(recognizer);
}

static void answers_have_vosks_layout(VoskModel *model) {
    VoskRecognizer *recognizer = vosk_recognizer_new(model, RATE);
    vosk_recognizer_set_words(recognizer, 1);
    const char *answer = recognise(recognizer);
    HOLDS(answer, "{\n  \"result\" : [{\n      \"conf\" : ");
    HOLDS(answer, "\"word\" : \"two\"\n    }, {\n");
    HOLDS(answer, "\"word\" : \"eight\"\n    }],\n  \"text\" : \"" SAID "\"\n}");

    vosk_recognizer_set_max_alternatives(recognizer, 2);
    HOLDS(recognise(recognizer), "{\n  \"alternatives\" : [{\n      \"confidence\" : ");
    vosk_recognizer_set_nlsml(recognizer, 1);
    HOLDS(recognise(recognizer), "<input mode=\"speech\">" SAID "</input>\n<instance>" SAID "</instance>\n");
    HOLDS(vosk_recognizer_result(recognizer), "<input><noinput/></input>");
    vosk_recognizer_free(recognizer);
}

static void the_pause_that_ends_an_utterance_can_be_set(VoskModel *model) {
    VoskRecognizer *recognizer = vosk_recognizer_new(model, RATE);
    int ordinary = pause_until_endpoint(recognizer);
    vosk_recognizer_set_endpointer_mode(recognizer, VOSK_EP_ANSWER_VERY_LONG);
    CHECK(pause_until_endpoint(recognizer) > ordinary + 3);
    vosk_recognizer_set_endpointer_delays(recognizer, 9, 3, 30);
    CHECK(pause_until_endpoint(recognizer) > 13);
    vosk_recognizer_free(recognizer);
}

static void a_grammar_limits_the_words(void) {
    VoskModel *model = vosk_model_new("lookahead");
    CHECK(vosk_recognizer_new_grm(model, RATE, "[1, 2]") == NULL);
    CHECK(vosk_recognizer_new_grm(model, RATE, "two") == NULL);
    VoskRecognizer *recognizer = vosk_recognizer_new_grm(model, RATE, "[\"t\\u006fo seven zero ate\"]");
    vosk_model_free(model);

    /* Within an utterance the grammar stays as it is. */
    CHECK(vosk_recognizer_accept_waveform(recognizer, NULL, 0) == 0);
    vosk_recognizer_set_grm(recognizer, "[\"one\"]");
    HOLDS(recognise(recognizer), "too seven zero ate");
    vosk_recognizer_set_grm(recognizer, "[\"" SAID "\"]");
    SAME(recognise(recognizer), SAID_AS_JSON);
    vosk_recognizer_free(recognizer);
}

static void *recognise_and_free(void *recognizer) {
    SAME(recognise(recognizer), SAID_AS_JSON);
    vosk_recognizer_free(recognizer);
    return NULL;
}

static void threads_share_a_model(VoskModel *model) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        CHECK(pthread_create(&threads[i], NULL, recognise_and_free, vosk_recognizer_new(model, RATE)) == 0);
    }
    for (int i = 0; i < 3; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
}

static void a_batch_works_in_the_background(void) {
    VoskBatchRecognizer *streams[3];
    vosk_gpu_init();
    vosk_gpu_thread_init();
    VoskBatchModel *model = vosk_batch_model_new("static");
    for (int i = 0; i < 3; i++) {
        streams[i] = vosk_batch_recognizer_new(model, RATE);
        vosk_batch_recognizer_set_nlsml(streams[i], i == 1);
        SAME(vosk_batch_recognizer_front_result(streams[i]), "");
        vosk_batch_recognizer_accept_waveform(streams[i], (const char *)speech, 2 * speech_len);
        vosk_batch_recognizer_finish_stream(streams[i]);
    }
    vosk_batch_recognizer_free(streams[2]);
    vosk_batch_model_wait(model);
    vosk_batch_model_free(model);

    /* This pop goes with the empty answer above, and must leave the one that came since. */
    vosk_batch_recognizer_pop(streams[0]);
    HOLDS(vosk_batch_recognizer_front_result(streams[0]), "    }],\n  \"text\" : \"" SAID "\"\n}");
    HOLDS(vosk_batch_recognizer_front_result(streams[1]), "<instance>" SAID "</instance>");
    for (int i = 0; i < 2; i++) {
        CHECK(vosk_batch_recognizer_get_pending_chunks(streams[i]) == 0);
        vosk_batch_recognizer_pop(streams[i]);
        SAME(vosk_batch_recognizer_front_result(streams[i]), "");
        vosk_batch_recognizer_free(streams[i]);
    }
}

static void write_int(FILE *file, int64_t value, size_t size) {
    fwrite(&value, size, 1, file); /* jebena runs only where the low bytes come first. */
}

static void write_string(FILE *file, const char *text) {
    write_int(file, (int64_t)strlen(text), 4);
    fputs(text, file);
}

static void write_state(FILE *file, float final_cost, size_t arcs) {
    fwrite(&final_cost, 4, 1, file);
    write_int(file, (int64_t)arcs, 8);
}

static void write_arc(FILE *file, char input, char output, float cost, int next) {
    write_int(file, input, 4);
    write_int(file, output, 4);
    fwrite(&cost, 4, 1, file);
    write_int(file, next, 4);
}

/* Writes an FST in OpenFst's `vector` form. It copies lower-case text, and has one cheaper path that
 * turns `from` into the character `to`. */
static void write_rule(const char *path, const char *from, char to) {
    const char *copied = " abcdefghijklmnopqrstuvwxyz0123456789";
    int states = (int)strlen(from);
    FILE *file = fopen(path, "wb");
    write_int(file, 2125659606, 4); /* the magic number */
    write_string(file, "vector");
    write_string(file, "standard");
    write_int(file, 2, 4); /* the version */
    write_int(file, 0, 4); /* flags */
    write_int(file, 0, 8); /* properties */
    write_int(file, 0, 8); /* the start */
    write_int(file, states, 8);
    write_int(file, 0, 8); /* the arcs, which this form need not count */

    write_state(file, 0, strlen(copied) + 1);
    for (; *copied; copied++) {
        write_arc(file, *copied, *copied, 1, 0);
    }
    write_arc(file, from[0], to, 0, 1);
    for (int state = 1; state < states; state++) {
        write_state(file, INFINITY, 1);
        write_arc(file, from[state], 0, 0, (state + 1) % states);
    }
    fclose(file);
}

static void text_goes_through_both_fsts(void) {
    write_rule("tagger.fst", "two", '2');
    write_rule("verbalizer.fst", " percent", '%');
    CHECK(vosk_text_processor_new("tagger.fst", "absent") == NULL);
    VoskTextProcessor *processor = vosk_text_processor_new("tagger.fst", "verbalizer.fst");
    char *text = vosk_text_processor_itn(processor, "up two percent");
    SAME(text, "up 2%");
    free(text);
    text = vosk_text_processor_itn(processor, "No path");
    SAME(text, "");
    free(text);
    vosk_text_processor_free(processor);
}

/* Gives `handle` to each function, as a handle of every type but VoskModel. */
static void every_call_refuses(void *handle) {
    CHECK(vosk_recognizer_accept_waveform(handle, "ab", 2) == -1);
    CHECK(vosk_recognizer_accept_waveform_s(handle, speech, 1) == -1);
    CHECK(vosk_recognizer_accept_waveform_f(handle, NULL, 0) == -1);
    SAME(vosk_recognizer_result(handle), NO_TEXT);
    SAME(vosk_recognizer_partial_result(handle), NO_TEXT);
    SAME(vosk_recognizer_final_result(handle), NO_TEXT);
    vosk_recognizer_set_spk_model(handle, handle);
    vosk_recognizer_set_grm(handle, "[]");
    vosk_recognizer_set_max_alternatives(handle, 1);
    vosk_recognizer_set_words(handle, 1);
    vosk_recognizer_set_partial_words(handle, 1);
    vosk_recognizer_set_nlsml(handle, 1);
    vosk_recognizer_set_endpointer_mode(handle, VOSK_EP_ANSWER_LONG);
    vosk_recognizer_set_endpointer_delays(handle, 1, 1, 1);
    vosk_recognizer_reset(handle);
    vosk_recognizer_free(handle);
    vosk_spk_model_free(handle);

    CHECK(vosk_batch_recognizer_new(handle, RATE) == NULL);
    vosk_batch_model_wait(handle);
    vosk_batch_model_free(handle);
    vosk_batch_recognizer_accept_waveform(handle, "ab", 2);
    vosk_batch_recognizer_set_nlsml(handle, 1);
    vosk_batch_recognizer_finish_stream(handle);
    SAME(vosk_batch_recognizer_front_result(handle), "");
    vosk_batch_recognizer_pop(handle);
    CHECK(vosk_batch_recognizer_get_pending_chunks(handle) == 0);
    vosk_batch_recognizer_free(handle);

    char *text = vosk_text_processor_itn(handle, "two");
    SAME(text, "");
    free(text);
    vosk_text_processor_free(handle);
}

static void a_wrong_handle_is_an_error(VoskModel *model) {
    VoskRecognizer *freed = vosk_recognizer_new(model, RATE);
    vosk_recognizer_free(freed);
    VoskRecognizer *recognizer = vosk_recognizer_new(model, RATE);
    every_call_refuses(NULL);
    every_call_refuses(freed);
    every_call_refuses(model);
    every_call_refuses(speech);

    CHECK(vosk_recognizer_new(NULL, RATE) == NULL);
    CHECK(vosk_recognizer_new((VoskModel *)recognizer, RATE) == NULL);
    CHECK(vosk_recognizer_new_spk(model, RATE, (VoskSpkModel *)model) == NULL);
    CHECK(vosk_model_find_word((VoskModel *)recognizer, "two") == -1);
    vosk_model_free((VoskModel *)recognizer);
    SAME(recognise(recognizer), SAID_AS_JSON);
    vosk_recognizer_free(recognizer);
}

static void a_wrong_argument_is_an_error(VoskModel *model) {
    const float rates[] = {0, -RATE, NAN, INFINITY, 1, 4e9f};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        CHECK(vosk_recognizer_new(model, rates[i]) == NULL);
    }
    CHECK(vosk_model_new(NULL) == NULL && vosk_model_new("absent") == NULL);
    CHECK(vosk_spk_model_new(NULL) == NULL && vosk_spk_model_new("static") == NULL);
    CHECK(vosk_batch_model_new(NULL) == NULL && vosk_text_processor_new(NULL, NULL) == NULL);
    CHECK(vosk_recognizer_new_grm(model, RATE, NULL) == NULL);
    CHECK(vosk_model_find_word(model, NULL) == -1 && vosk_model_find_word(model, "eleventy") == -1);
    CHECK(vosk_model_find_word(model, "two") > 0);

    const float not_a_number = NAN;
    VoskRecognizer *recognizer = vosk_recognizer_new(model, RATE);
    CHECK(vosk_recognizer_accept_waveform(recognizer, NULL, 2) == -1);
    CHECK(vosk_recognizer_accept_waveform(recognizer, "ab", -2) == -1);
    CHECK(vosk_recognizer_accept_waveform_f(recognizer, &not_a_number, 1) == -1);
    vosk_recognizer_set_max_alternatives(recognizer, -1);
    vosk_recognizer_set_endpointer_delays(recognizer, NAN, -1, 0);
    SAME(recognise(recognizer), SAID_AS_JSON);
    vosk_recognizer_set_max_alternatives(recognizer, INT32_MAX);
    HOLDS(recognise(recognizer), SAID);
    vosk_recognizer_free(recognizer);
}

int main(void) {
    load_audio();
    VoskModel *model = vosk_model_new("static");
    CHECK(model != NULL);
    each_type_of_sample_gives_the_words(model);
    answers_have_vosks_layout(model);
    the_pause_that_ends_an_utterance_can_be_set(model);
    a_grammar_limits_the_words();
    threads_share_a_model(model);
    a_wrong_handle_is_an_error(model);
    a_wrong_argument_is_an_error(model);
    vosk_model_free(model);
    text_goes_through_both_fsts();
    a_batch_works_in_the_background();

    vosk_set_log_level(-3);
    CHECK(vosk_model_new("silent") == NULL);
    return 0;
}
