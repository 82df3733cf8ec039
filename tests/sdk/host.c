// An app that makes the calls named on its standard input, one a line, and prints what comes of each.
// The argument NULL is a null pointer. "state" prints what a guest must leave as it found it.
#define _GNU_SOURCE
#include <edgespec.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_JOBS = 16 };

static void print_log(int level, const char *message, void *name) { printf("%s %d %s\n", (char *)name, level, message); }

static void print_outcome(int succeeded, char *error) {
  if (succeeded != !error)
    abort();
  printf(error ? "error %s\n" : "ok\n", error);
  edgespec_free(error);
}

static void print_state(void) {
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, NULL, &blocked);
  printf("signals");
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    printf(" %lx/%d", (unsigned long)action.sa_handler, sigismember(&blocked, number));
  }
  printf("\nlocale %s\n", setlocale(LC_ALL, NULL));
  for (char **variable = environ; *variable; variable++)
    printf("variable %s\n", *variable);
}

static void ignore(int number) { (void)number; }

// With no SA_RESTART, so that whatever the library waits for is interrupted.
static void interrupt_often(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
}

static void mask_alarms(int how) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  pthread_sigmask(how, &alarms, NULL);
}

int main(void) {
  edgespec_engine *engine = NULL;
  edgespec_job *jobs[MOST_JOBS] = {0}, **job = jobs;
  edgespec_set_log(print_log, "log");
  char *line = NULL;
  size_t capacity = 0;
  while (mask_alarms(SIG_BLOCK), getline(&line, &capacity, stdin) > 0) {
    mask_alarms(SIG_UNBLOCK);
    char *argument = line, *error = "unset";
    line[strcspn(line, "\n")] = 0;
    const char *call = strsep(&argument, " "), *event;
    if (argument && !strcmp(argument, "NULL"))
      argument = NULL;
    if (!strcmp(call, "open")) {
      engine = edgespec_open(argument, &error);
      print_outcome(engine != NULL, error);
    } else if (!strcmp(call, "start")) {
      *job = edgespec_start(engine, argument, &error);
      print_outcome(*job != NULL, error);
    } else if (!strcmp(call, "power") || !strcmp(call, "suspend") || !strcmp(call, "resume")) {
      int status = *call == 'p'   ? edgespec_push_power_state(engine, argument, &error)
                   : *call == 's' ? edgespec_suspend(engine, &error)
                                  : edgespec_resume(engine, &error);
      print_outcome(status == 0, error);
    } else if (!strcmp(call, "next") || !strcmp(call, "read")) {
      while ((event = edgespec_next(*job)) && printf("event %s\n", event) && *call == 'r')
        ;
    } else if (!strcmp(call, "job")) {
      job = &jobs[atoi(argument)];
    } else if (!strcmp(call, "cancel")) {
      edgespec_cancel(*job);
    } else if (!strcmp(call, "finish")) {
      edgespec_finish(*job);
    } else if (!strcmp(call, "close")) {
      edgespec_close(engine);
    } else if (!strcmp(call, "state")) {
      print_state();
    } else if (!strcmp(call, "interrupt")) {
      interrupt_often();
    } else {
      abort();
    }
    mask_alarms(SIG_BLOCK);
    puts("end");
    fflush(stdout);
  }
  free(line);
  return 0;
}
