// One call's socket to the worker. edgespec/embedded/channel.py is the other end, and describes what is sent.
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { LINE_LOG = 'L', LINE_DONE = 'D', LINE_FAILED = 'F', LINE_EVENT = 'E', LINE_LAST_EVENT = 'Z' };

typedef struct {
  int socket;
  char *buffer;
  size_t start, end, capacity;
} channel;

// Neither end is inherited by the host's children, or takes the place of a closed standard stream.
bool socket_pair(int ends[2]);

// Hands the worker a new socket through `control`, and sends the call on it. Sets errno if it fails.
bool channel_open(channel *c, int control, const char *verb, const char *argument);

// The next line, which lasts until the next call, or NULL if no more can be read.
char *channel_read(channel *c);

void channel_close(channel *c);
