// What runs an engine: the interpreter, in a process of its own where the system allows, or else on a thread.
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

enum { CAUSE_BYTES = 512 };

typedef struct {
  int control; // carries each call's socket
  int output;  // what the worker prints, which is read only if it ends too soon
  pid_t process; // 0 on a thread, or once it has ended
  pthread_mutex_t lock;
  char last_words[CAUSE_BYTES];
} worker;

// A `cause` is plain ASCII that needs no escaping in JSON.
bool worker_start_process(worker *w, char cause[CAUSE_BYTES]);
bool worker_start_thread(worker *w, char cause[CAUSE_BYTES]);

// Why a call got no answer.
void worker_explain(worker *w, char cause[CAUSE_BYTES]);

void worker_stop(worker *w);
