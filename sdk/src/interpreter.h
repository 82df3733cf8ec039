// The interpreter inside the app's process. It is a library of its own, so that other apps never load Python.
#pragma once

#define INTERPRETER_ENTRY "edgespec_serve_on_thread"

// Starts a thread that answers calls on `control` until that is shut, and then closes both sockets.
// If it can't begin, it writes why to `output`. Returns 0 or an errno.
typedef int interpreter_entry(const char *runtime, int control, int output);
