// Runs one job and prints its events.
//
//   cc job.c -I"$SDK/include" -L"$SDK/lib" -ledgespec -Wl,-rpath,"$SDK/lib" -o job
//   ./job '{"model": "smollm2-360m"}' '{"task": "report", "note": "blk 7, 20 vines. VMB on 3 vines. No PM."}'
#include <edgespec.h>
#include <stdio.h>
#include <string.h>

static void print_log(int level, const char *message, void *stream) {
  if (level >= EDGESPEC_LOG_WARNING)
    fprintf(stream, "warning: %s\n", message);
}

int main(int count, char **arguments) {
  if (count != 3) {
    fputs("usage: job OPTIONS_JSON REQUEST_JSON\n", stderr);
    return 2;
  }
  edgespec_set_log(print_log, stderr);
  char *error;
  edgespec_engine *engine = edgespec_open(arguments[1], &error);
  edgespec_job *job = engine ? edgespec_start(engine, arguments[2], &error) : NULL;
  if (!job) {
    fprintf(stderr, "error: %s\n", error);
    edgespec_free(error);
  }
  int status = 1;
  for (const char *event; (event = edgespec_next(job));) {
    puts(event);
    fflush(stdout);
    status = strncmp(event, "{\"result\"", 9) != 0;
  }
  edgespec_finish(job);
  edgespec_close(engine);
  return status;
}
