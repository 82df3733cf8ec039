#include "worker.h"
#include "channel.h"
#include "interpreter.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef EDGESPEC_NO_PROCESSES
#include <spawn.h>
extern char **environ;
#endif

enum { DYING_MILLISECONDS = 2000, OUTPUT_BYTES = 4096, PATH_BYTES = PATH_MAX + 64 };

static char own_folder[PATH_MAX];

// At load, since the library's path may be relative and the host may change its folder.
__attribute__((constructor)) static void find_own_folder(void) {
  Dl_info library;
  if (dladdr(own_folder, &library) && !realpath(library.dli_fname, own_folder))
    snprintf(own_folder, sizeof own_folder, "%s", library.dli_fname);
  char *name = strrchr(own_folder, '/');
  if (name)
    *name = 0;
}

static void runtime_path(char path[PATH_BYTES], const char *inside) {
  const char *chosen = getenv("EDGESPEC_RUNTIME");
  if (chosen && *chosen)
    snprintf(path, PATH_BYTES, "%s%s", chosen, inside);
  else
    snprintf(path, PATH_BYTES, "%s/edgespec%s", own_folder, inside);
}

static bool blame(char cause[CAUSE_BYTES], const char *what, const char *detail) {
  snprintf(cause, CAUSE_BYTES, "%.100s: %.400s", what, detail);
  for (char *c = cause; *c; c++)
    *c = *c == '"' ? '\'' : *c < ' ' || *c > '~' || *c == '\\' ? '?' : *c;
  return false;
}

// Ours go in `w`, and the worker's in `theirs`.
static bool make_sockets(worker *w, int theirs[2], char cause[CAUSE_BYTES]) {
  int control[2], output[2];
  bool has_control = socket_pair(control);
  if (!has_control || !socket_pair(output)) {
    blame(cause, "the engine can't have a socket", strerror(errno));
    for (int i = 0; has_control && i < 2; i++)
      close(control[i]);
    return false;
  }
  fcntl(output[1], F_SETFL, O_NONBLOCK); // nobody drains it, so printing must fail and not wait
  *w = (worker){.control = control[0], .output = output[0]};
  pthread_mutex_init(&w->lock, NULL);
  theirs[0] = control[1];
  theirs[1] = output[1];
  return true;
}

// Returns its status, or 0 if the host has reaped it.
static int reap(worker *w) {
  int status = 0;
  while (w->process && waitpid(w->process, &status, 0) < 0 && errno == EINTR)
    ;
  w->process = 0;
  return status;
}

static void read_last_words(worker *w) {
  char text[OUTPUT_BYTES];
  int status = reap(w);
  ssize_t count = recv(w->output, text, sizeof text - 1, MSG_DONTWAIT);
  while (count > 0 && text[count - 1] == '\n')
    count--;
  text[count > 0 ? count : 0] = 0;
  if (WIFSIGNALED(status))
    snprintf(text, sizeof text, "it got signal %d, as from a damaged model or a lack of memory", WTERMSIG(status));
  const char *line_break = strrchr(text, '\n');
  blame(w->last_words, "the engine has stopped", line_break ? line_break + 1 : *text ? text : "it gave no reason");
}

void worker_explain(worker *w, char cause[CAUSE_BYTES]) {
  struct pollfd control = {w->control, POLLIN, 0};
  int has_ended;
  while ((has_ended = poll(&control, 1, DYING_MILLISECONDS)) < 0 && errno == EINTR)
    ;
  pthread_mutex_lock(&w->lock);
  if (has_ended > 0 && !*w->last_words)
    read_last_words(w);
  snprintf(cause, CAUSE_BYTES, "%s", *w->last_words ? w->last_words : "too little memory, or too many open files");
  pthread_mutex_unlock(&w->lock);
}

void worker_stop(worker *w) {
  shutdown(w->control, SHUT_RDWR);
  reap(w);
  close(w->control);
  close(w->output);
  pthread_mutex_destroy(&w->lock);
}

// A worker sends one byte once it is ready for calls.
static bool has_started(worker *w, char cause[CAUSE_BYTES]) {
  char greeting;
  ssize_t count;
  while ((count = recv(w->control, &greeting, 1, 0)) < 0 && errno == EINTR)
    ;
  if (count == 1)
    return true;
  worker_explain(w, cause);
  worker_stop(w);
  return false;
}

#ifdef EDGESPEC_NO_PROCESSES
static int spawn(pid_t *process, const int sockets[2]) {
  (void)process, (void)sockets;
  return ENOSYS;
}
#else
static int spawn(pid_t *process, const int sockets[2]) {
  char program[PATH_BYTES];
  runtime_path(program, "/bin/python");
  char *arguments[] = {program, "-I", "-B", "-Xutf8", "-m", "edgespec.embedded", NULL};
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  // In a group of its own, as a Ctrl-C is the host's to handle.
  int error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && !error; stream++)
    error = posix_spawn_file_actions_adddup2(&files, sockets[stream != STDIN_FILENO], stream);
  if (!error)
    error = posix_spawn(process, program, &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}
#endif

bool worker_start_process(worker *w, char cause[CAUSE_BYTES]) {
  int theirs[2];
  if (!make_sockets(w, theirs, cause))
    return false;
  pid_t process;
  int error = spawn(&process, theirs);
  close(theirs[0]);
  close(theirs[1]);
  if (error) {
    worker_stop(w);
    return blame(cause, "no process can be started", strerror(error));
  }
  w->process = process;
  return has_started(w, cause);
}

bool worker_start_thread(worker *w, char cause[CAUSE_BYTES]) {
  char path[PATH_BYTES];
  snprintf(path, sizeof path, "%s/%s", own_folder, INTERPRETER_LIBRARY);
  // It is there if an earlier engine loaded it, or if the app links to it, as one on iOS has to.
  interpreter_entry *serve = (interpreter_entry *)dlsym(RTLD_DEFAULT, INTERPRETER_ENTRY);
  if (!serve && dlsym(RTLD_DEFAULT, "Py_IsInitialized"))
    return blame(cause, "the engine can't start", "the app has a Python of its own");
  void *library = serve ? NULL : dlopen(path, RTLD_NOW | RTLD_GLOBAL); // Python's extensions look for its functions
  if (library)
    serve = (interpreter_entry *)dlsym(library, INTERPRETER_ENTRY);
  if (!serve)
    return blame(cause, "the SDK's folder is incomplete", dlerror());
  int theirs[2];
  if (!make_sockets(w, theirs, cause))
    return false;
  runtime_path(path, "");
  int error = serve(path, theirs[0], theirs[1]);
  if (error) {
    close(theirs[0]);
    close(theirs[1]);
    worker_stop(w);
    return blame(cause, "the engine can't have a thread", strerror(error));
  }
  return has_started(w, cause);
}
