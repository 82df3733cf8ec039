// Preloaded into an install and all that it runs, this kills their process group before the step KILL_AT.
// A step is a program's start, a rename, a new link, a sync, or every 1,000th file that tar or rm goes through.
// Each is noted as a line in the file STEPS.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void step(const char *call) {
  FILE *steps = fopen(getenv("STEPS"), "a+");
  int number = 0;
  for (int letter; (letter = getc(steps)) != EOF;)
    number += letter == '\n';
  fprintf(steps, "%s %s\n", program_invocation_short_name, call);
  fclose(steps);
  if (number == atoi(getenv("KILL_AT")))
    kill(0, SIGKILL);
}

__attribute__((constructor)) static void started(void) { step("start"); }

#define STEP(type, name, parameters, arguments, every)                                                       \
  type name parameters {                                                                                     \
    static int calls;                                                                                        \
    if (++calls % every == 0)                                                                                \
      step(#name);                                                                                           \
    return ((__typeof__(&name))dlsym(RTLD_NEXT, #name))arguments;                                            \
  }

STEP(int, rename, (const char *from, const char *to), (from, to), 1)
STEP(int, symlink, (const char *target, const char *path), (target, path), 1)
STEP(int, fsync, (int file), (file), 1)
STEP(int, fdatasync, (int file), (file), 1)
STEP(int, futimens, (int file, const struct timespec times[2]), (file, times), 1000)
STEP(int, unlinkat, (int folder, const char *path, int flags), (folder, path, flags), 1000)
