// The public calls. Each is passed to the engine's worker on a socket of its own, so none waits for another.
#pragma GCC visibility push(default)
#include "edgespec.h"
#pragma GCC visibility pop

#include "channel.h"
#include "handles.h"
#include "worker.h"
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

typedef struct {
  object base;
  worker worker;
} engine;

typedef struct {
  object base;
  engine *engine; // held, so that the worker stays until the last event has been read
  channel channel;
  pthread_mutex_t reading;
  bool has_ended;
  atomic_bool is_finished;
  char last_event[CAUSE_BYTES + 64]; // for when the worker can't send one
} job;

static const char NO_ENGINE[] = "the engine is NULL or closed", NO_MEMORY[] = "out of memory";

static struct {
  pthread_mutex_t lock;
  edgespec_log_callback callback;
  void *user_data;
} logger = {PTHREAD_MUTEX_INITIALIZER, NULL, NULL};

void edgespec_set_log(edgespec_log_callback callback, void *user_data) {
  pthread_mutex_lock(&logger.lock);
  logger.callback = callback;
  logger.user_data = user_data;
  pthread_mutex_unlock(&logger.lock);
}

static void log_message(int level, const char *message) {
  pthread_mutex_lock(&logger.lock);
  if (logger.callback)
    logger.callback(level, message, logger.user_data);
  pthread_mutex_unlock(&logger.lock);
}

void edgespec_free(char *error) { free(error); }

static void set_error(char **error, const char *text) {
  if (error)
    *error = text ? strdup(text) : NULL;
}

// The next line that is no log.
static const char *read_answer(channel *c) {
  char *line;
  while ((line = channel_read(c)) && *line == LINE_LOG) {
    long level = strtol(line + 1, &line, 10);
    log_message((int)level, line + 1);
  }
  return line;
}

// Leaves `c` open if the worker takes the call.
static bool begin_call(channel *c, engine *e, const char *verb, const char *argument, char **error) {
  char cause[CAUSE_BYTES];
  if (!channel_open(c, e->worker.control, verb, argument)) {
    set_error(error, errno == EMFILE || errno == ENFILE ? "too many open files; is every job finished?" : NO_MEMORY);
    return false;
  }
  const char *line = read_answer(c);
  bool is_done = line && *line == LINE_DONE;
  if (!line)
    worker_explain(&e->worker, cause);
  set_error(error, is_done ? NULL : line ? line + 1 : cause);
  if (!is_done)
    channel_close(c);
  return is_done;
}

static bool call(engine *e, const char *verb, const char *argument, char **error) {
  channel c;
  bool is_done = begin_call(&c, e, verb, argument, error);
  if (is_done)
    channel_close(&c);
  return is_done;
}

static void destroy_engine(object *o) {
  worker_stop(&((engine *)o)->worker);
  free(o);
}

static void destroy_job(object *o) {
  job *j = (job *)o;
  channel_close(&j->channel);
  pthread_mutex_destroy(&j->reading);
  release(&j->engine->base);
  free(j);
}

static bool start_worker(worker *w, char **error) {
  char cause[CAUSE_BYTES], notice[CAUSE_BYTES + 64];
  if (worker_start_process(w, cause))
    return true;
  snprintf(notice, sizeof notice, "running in the app's own process (%s)", cause);
  log_message(EDGESPEC_LOG_INFO, notice);
  if (worker_start_thread(w, cause))
    return true;
  set_error(error, cause);
  return false;
}

edgespec_engine *edgespec_open(const char *options_json, char **error) {
  engine *e = options_json ? malloc(sizeof *e) : NULL;
  if (!e) {
    set_error(error, options_json ? NO_MEMORY : "the options are NULL; give {} for the defaults");
  } else if (start_worker(&e->worker, error)) {
    if (call(e, "open", options_json, error))
      return handle_new(&e->base, destroy_engine);
    worker_stop(&e->worker);
  }
  free(e);
  return NULL;
}

void edgespec_close(edgespec_engine *handle) {
  engine *e = handle_take(handle, destroy_engine);
  if (e) {
    call(e, "close", "", NULL);
    release(&e->base);
  }
}

static int call_by_handle(edgespec_engine *handle, const char *verb, const char *argument, char **error) {
  engine *e = handle_find(handle, destroy_engine);
  if (!e) {
    set_error(error, NO_ENGINE);
    return -1;
  }
  bool is_done = call(e, verb, argument, error);
  release(&e->base);
  return is_done ? 0 : -1;
}

int edgespec_push_power_state(edgespec_engine *handle, const char *readings_json, char **error) {
  if (readings_json)
    return call_by_handle(handle, "power", readings_json, error);
  set_error(error, "the readings are NULL");
  return -1;
}

int edgespec_suspend(edgespec_engine *handle, char **error) { return call_by_handle(handle, "suspend", "", error); }

int edgespec_resume(edgespec_engine *handle, char **error) { return call_by_handle(handle, "resume", "", error); }

edgespec_job *edgespec_start(edgespec_engine *handle, const char *request_json, char **error) {
  engine *e = handle_find(handle, destroy_engine);
  job *j = e && request_json ? calloc(1, sizeof *j) : NULL;
  if (!j) {
    set_error(error, !e ? NO_ENGINE : !request_json ? "the request is NULL" : NO_MEMORY);
  } else if (begin_call(&j->channel, e, "start", request_json, error)) {
    j->engine = e;
    pthread_mutex_init(&j->reading, NULL);
    return handle_new(&j->base, destroy_job);
  }
  free(j);
  if (e)
    release(&e->base);
  return NULL;
}

static const char *next_event(job *j) {
  const char *line = read_answer(&j->channel);
  j->has_ended = !line || *line != LINE_EVENT;
  if (j->is_finished)
    return NULL;
  if (line)
    return line + 1;
  char cause[CAUSE_BYTES];
  worker_explain(&j->engine->worker, cause);
  snprintf(j->last_event, sizeof j->last_event, "{\"error\": \"%s\", \"kind\": \"failed\"}", cause);
  return j->last_event;
}

const char *edgespec_next(edgespec_job *handle) {
  job *j = handle_find(handle, destroy_job);
  if (!j)
    return NULL;
  pthread_mutex_lock(&j->reading);
  const char *event = j->has_ended ? NULL : next_event(j);
  pthread_mutex_unlock(&j->reading);
  release(&j->base);
  return event;
}

void edgespec_cancel(edgespec_job *handle) {
  job *j = handle_find(handle, destroy_job);
  if (j) {
    shutdown(j->channel.socket, SHUT_WR);
    release(&j->base);
  }
}

void edgespec_finish(edgespec_job *handle) {
  job *j = handle_take(handle, destroy_job);
  if (j) {
    j->is_finished = true;
    shutdown(j->channel.socket, SHUT_RDWR);
    release(&j->base);
  }
}
