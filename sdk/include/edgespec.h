/* edgespec for apps: generation, field reports and redaction on a local model. See docs/guide/sdk.md.
 *
 * Text      All text is UTF-8 and ends with a NUL. No call keeps a string that it is given.
 * Errors    A call that fails returns NULL or -1. If its `error` is not NULL, *error is then one line of text,
 *           which you own and give to edgespec_free. On success *error is set to NULL.
 * Handles   Engines and jobs belong to the library. A handle is never reused, so one that is NULL, closed or
 *           finished is safe to pass: it gives an error, or does nothing where a call has no way to fail.
 * Threads   Any thread may make any call at any time. The one limit is a single reader for each job.
 * The host  The library sets no signal handler, locale or environment variable, prints nothing and never exits.
 */
#ifndef EDGESPEC_H
#define EDGESPEC_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct edgespec_engine edgespec_engine;
typedef struct edgespec_job edgespec_job;

/* Loads a model and its drafter, and blocks until they are ready. Give the engine to edgespec_close.
 *
 * `options_json` is an object with the options of edgespec.load, all optional. The models must be on the device.
 *   {"model": "smollm2-360m", "home": "/data/edgespec", "threads": 2}
 */
edgespec_engine *edgespec_open(const char *options_json, char **error);

/* Starts a job, and returns without waiting for the model. Give the job to edgespec_finish.
 *
 * `request_json` is an object with a `task` and the arguments of that Python call:
 *   {"task": "generate", "prompt": "Name a pest." or [{"role": "user", "content": "..."}], "max_tokens": 40, ...}
 *   {"task": "report", "note": "...", "template": name or path, "id": "a1", "given": {...},
 *    "today": "2026-06-12", "force": false}
 *   {"task": "redact", "text": "..."}
 * Bad JSON or UTF-8, an unknown task, and a missing or unknown argument fail here. Any other fault is the job's
 * last event. A job runs whether or not it is being read, and an engine's jobs take turns.
 */
edgespec_job *edgespec_start(edgespec_engine *engine, const char *request_json, char **error);

/* Waits for the job's next event, and returns it as one line of JSON with no line break, or NULL after the last.
 * The job owns the text, which lasts until the next edgespec_next or edgespec_finish on that job.
 *
 * An event's first key says what it is. Skip events and keys that you don't know.
 *   {"piece": "text", "kind": "answer" | "thought" | "markup"}
 *       From generate, in whole characters. The pieces add up to the result's text.
 *   {"tool_call": {"id": "...", "name": "...", "arguments": {...}}}
 *       From generate, if it was given tools.
 * The last event, and only the last, is one of these:
 *   {"result": ...}, which holds what the command prints with --json
 *       generate  {"text": "...", "tokens": [1, 2], "finish_reason": "...", "stats": {...}}
 *                 and, if they were asked for, "logprobs": [{"token": 1, "logprob": -0.1, "top": [...]}]
 *       report    {"id": ..., "record": {...}, "flags": [{"field": "...", "reason": "..."}], "report": "Markdown",
 *                  "note": "...", "evidence": {...}, "prose": {...}}, and "parts" if the note has several
 *       redact    {"text": "...", "spans": [{"start": 0, "end": 4, "kind": "name"}]}, counted in code points
 *   {"error": "one line", "kind": "input" | "cancelled" | "failed"}
 *       "input" blames the request. "cancelled" follows a cancel, a suspend or a close.
 */
const char *edgespec_next(edgespec_job *job);

/* Asks the job to stop after the pass in hand, and returns at once. The job still gives a last event: generate
 * gives the text so far, with the finish reason "cancelled", and the other tasks an error of the kind "cancelled".
 * A job that was nearly done may end as usual.
 */
void edgespec_cancel(edgespec_job *job);

/* Cancels the job if it is still running, and frees it, without waiting. A thread that is waiting in
 * edgespec_next gets NULL. Every job needs this call, even one whose engine has been closed.
 */
void edgespec_finish(edgespec_job *job);

/* Cancels the engine's jobs, saves its calibration and frees it. It blocks for the pass in hand.
 * Its jobs can still be read to their last event.
 */
void edgespec_close(edgespec_engine *engine);

/* Gives the engine the app's battery and heat readings, without waiting for the model. Returns 0 or -1.
 *
 * `readings_json` is an object with any of these. Those left out keep their last value, and a number that is out
 * of range, such as -1, means "unknown".
 *   "on_battery", "low_power"                                         true or false
 *   "battery_percent" (0 to 100), "watts", "temperature_c"            a number
 *   "android_thermal_status" (0 to 6), "ios_thermal_state" (0 to 3)   a whole number
 *   "android_thermal_headroom"                                        a number; leave it out if it is NaN
 */
int edgespec_push_power_state(edgespec_engine *engine, const char *readings_json, char **error);

/* Cancels the engine's jobs and frees its models, as when the app leaves the screen or memory is short.
 * Until edgespec_resume, new jobs end with an error of the kind "cancelled". It blocks for the pass in hand,
 * and may be repeated. Returns 0 or -1.
 */
int edgespec_suspend(edgespec_engine *engine, char **error);

/* Loads the models again if they were freed, and blocks until they are ready. The readings that were pushed
 * still hold. Returns 0, or -1 with the engine still suspended.
 */
int edgespec_resume(edgespec_engine *engine, char **error);

enum { EDGESPEC_LOG_INFO = 20, EDGESPEC_LOG_WARNING = 30, EDGESPEC_LOG_ERROR = 40 };

/* The library owns `message`, which lasts only until the callback returns. */
typedef void (*edgespec_log_callback)(int level, const char *message, void *user_data);

/* Hands every engine's logs to `callback`, or drops them if it is NULL, as at the start. You own `user_data`.
 *
 * The callback runs on your own thread, inside the call that the message is about: edgespec_open or
 * edgespec_next, say. Calls of it never overlap, and it must not call this library. Once edgespec_set_log has
 * returned, the callback before it is neither running nor called again.
 */
void edgespec_set_log(edgespec_log_callback callback, void *user_data);

/* Frees an error's text. NULL is allowed. It is the C library's free, for languages that can't reach that. */
void edgespec_free(char *error);

#ifdef __cplusplus
}
#endif

#endif
