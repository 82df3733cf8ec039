#include <Python.h>

#include "interpreter.h"
#include <pthread.h>
#include <signal.h>

enum { STACK_BYTES = 8 << 20 };

typedef struct {
  int control, output;
  char runtime[];
} assignment;

static PyStatus initialize(const char *runtime) {
  // Isolated, it reads no PYTHON variable, and leaves the locale, the signals and C's streams alone.
  PyPreConfig early;
  PyPreConfig_InitIsolatedConfig(&early);
  early.utf8_mode = 1;
  PyStatus status = Py_PreInitialize(&early);
  if (PyStatus_Exception(status))
    return status;
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.write_bytecode = 0;
  status = PyConfig_SetBytesString(&config, &config.home, runtime);
  if (!PyStatus_Exception(status))
    status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  if (PyStatus_Exception(status))
    return status;
  // Except that the first import of this takes SIGINT.
  struct sigaction hosts;
  sigaction(SIGINT, NULL, &hosts);
  Py_XDECREF(PyImport_ImportModule("_signal"));
  sigaction(SIGINT, &hosts, NULL);
  PyErr_Clear();
  PyEval_SaveThread();
  return status;
}

// Returns why not, or NULL. An interpreter can't be started twice, so it stays until the process ends.
static const char *start_once(const char *runtime) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static const char *failure;
  char library[PATH_MAX];
  snprintf(library, sizeof library, "%s/lib/python%d%d.zip", runtime, PY_MAJOR_VERSION, PY_MINOR_VERSION);
  if (access(library, R_OK)) // Python would print its paths
    return "the SDK's folder lacks the interpreter's library";
  pthread_mutex_lock(&lock);
  if (!failure && !Py_IsInitialized()) {
    PyStatus status = initialize(runtime);
    failure = !PyStatus_Exception(status) ? NULL : status.err_msg ? status.err_msg : "the interpreter can't start";
  }
  const char *result = failure;
  pthread_mutex_unlock(&lock);
  return result;
}

static void serve(const assignment *a) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *module = PyImport_ImportModule("edgespec.embedded.in_app");
  PyObject *result = module ? PyObject_CallMethod(module, "serve_in_app", "i", a->control) : NULL;
  if (!result) {
    PyObject *type, *error, *trace;
    PyErr_Fetch(&type, &error, &trace);
    PyObject *text = PyObject_ASCII(error);
    dprintf(a->output, "%s", text ? PyUnicode_AsUTF8(text) : "");
    Py_XDECREF(text);
    PyErr_Restore(type, error, trace);
    PyErr_Clear();
  }
  Py_XDECREF(result);
  Py_XDECREF(module);
  PyGILState_Release(state);
}

static void *run(void *argument) {
  assignment *a = argument;
  const char *failure = start_once(a->runtime);
  if (failure)
    dprintf(a->output, "%s", failure);
  else
    serve(a);
  close(a->output);
  close(a->control);
  free(a);
  return NULL;
}

__attribute__((visibility("default"))) interpreter_entry edgespec_serve_on_thread;

int edgespec_serve_on_thread(const char *runtime, int control, int output) {
  assignment *a = malloc(sizeof *a + strlen(runtime) + 1);
  if (!a)
    return ENOMEM;
  *a = (assignment){control, output};
  strcpy(a->runtime, runtime);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  // Every thread of the engine descends from this one, so the host's signals never come to any of them.
  sigset_t blocked, hosts;
  sigfillset(&blocked);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}; // which a crash reporter has to see
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
    sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &hosts);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, run, a);
  pthread_sigmask(SIG_SETMASK, &hosts, NULL);
  pthread_attr_destroy(&attributes);
  if (error)
    free(a);
  return error;
}
