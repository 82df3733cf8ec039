// sdk_stress OPTIONS JOBS REOPEN_EVERY REQUEST...
// Four threads run the requests in turn, and cancel every third job. The engine is closed and opened again under them.
// It prints each job's request number and last event, and after each fifth of them the resident kB and open files.
#define _GNU_SOURCE
#include <edgespec.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, SAMPLES = 5 };

static char *options, **requests;
static int total, reopen_every, request_count;
static atomic_int taken;
static edgespec_engine *_Atomic engine;

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static long resident_kilobytes(long process) {
  char path[64];
  long pages = 0;
  snprintf(path, sizeof path, "/proc/%ld/statm", process);
  FILE *file = fopen(path, "r");
  if (file && (fscanf(file, "%*d %ld", &pages), fclose(file)))
    fail(path);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void print_memory(void) {
  long workers = 0, child;
  glob_t lists, files;
  if (glob("/proc/self/task/*/children", 0, NULL, &lists) || glob("/proc/self/fd/*", 0, NULL, &files))
    fail("/proc lists no children");
  for (size_t i = 0; i < lists.gl_pathc; i++) {
    FILE *file = fopen(lists.gl_pathv[i], "r");
    while (file && fscanf(file, "%ld", &child) == 1)
      workers += resident_kilobytes(child);
    if (file)
      fclose(file);
  }
  printf("memory %ld %zu\n", resident_kilobytes(getpid()) + workers, files.gl_pathc);
  globfree(&lists);
  globfree(&files);
}

static void open_engine(void) {
  char *error;
  if (!(engine = edgespec_open(options, &error)))
    fail(error);
}

static void run_job(int number) {
  edgespec_job *job;
  char *error, *last = NULL;
  while (!(job = edgespec_start(engine, requests[number / 3 % request_count], &error))) {
    if (!strstr(error, "closed"))
      fail(error);
    edgespec_free(error);
    usleep(10000);
  }
  // At once, or after the first event.
  int cancel_at = number % 3 ? -1 : number % 2;
  const char *event;
  for (int i = 0; (i == cancel_at ? edgespec_cancel(job) : (void)0), (event = edgespec_next(job)); i++) {
    free(last);
    last = strdup(event);
  }
  edgespec_finish(job);
  printf("job %d %s\n", number / 3 % request_count, last ? last : "null");
  free(last);
}

static void *work(void *unused) {
  for (int number; (number = ++taken) <= total;) {
    run_job(number);
    if (number % (total / SAMPLES) == 0)
      print_memory();
    if (number % reopen_every == 0) {
      static pthread_mutex_t reopening = PTHREAD_MUTEX_INITIALIZER;
      pthread_mutex_lock(&reopening);
      edgespec_close(engine);
      open_engine();
      pthread_mutex_unlock(&reopening);
    }
  }
  return unused;
}

int main(int count, char **arguments) {
  options = arguments[1], total = atoi(arguments[2]), reopen_every = atoi(arguments[3]);
  requests = arguments + 4, request_count = count - 4;
  open_engine();
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  edgespec_close(engine);
  return 0;
}
