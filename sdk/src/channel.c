#include "channel.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifndef SOCK_CLOEXEC // Apple's systems lack it
#define SOCK_CLOEXEC 0
#endif

enum { FIRST_CAPACITY = 1024 };

bool socket_pair(int ends[2]) {
  int made[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, made))
    return false;
  for (int i = 0; i < 2; i++)
    ends[i] = fcntl(made[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  bool both = ends[0] >= 0 && ends[1] >= 0;
  for (int i = 0; i < 2; i++) {
    close(made[i]);
    if (!both && ends[i] >= 0)
      close(ends[i]);
  }
  return both;
}

static bool send_socket(int control, int socket) {
  union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof socket)];
  } rights;
  memset(&rights, 0, sizeof rights);
  struct iovec one_byte = {"", 1};
  struct msghdr message = {.msg_iov = &one_byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
  rights.header.cmsg_level = SOL_SOCKET;
  rights.header.cmsg_type = SCM_RIGHTS;
  rights.header.cmsg_len = CMSG_LEN(sizeof socket);
  memcpy(CMSG_DATA(&rights.header), &socket, sizeof socket);
  while (sendmsg(control, &message, MSG_NOSIGNAL) < 0)
    if (errno != EINTR)
      return false;
  return true;
}

static bool send_text(int socket, const char *text) {
  for (const char *end = text + strlen(text) + 1; text < end;) {
    ssize_t sent = send(socket, text, (size_t)(end - text), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR)
      return false;
    text += sent < 0 ? 0 : sent;
  }
  return true;
}

bool channel_open(channel *c, int control, const char *verb, const char *argument) {
  int ends[2];
  if (!socket_pair(ends))
    return false;
  *c = (channel){.socket = ends[0]};
  // If the worker has gone, the first read says so.
  bool is_handed_over = send_socket(control, ends[1]);
  close(ends[1]);
  if (is_handed_over && !(send_text(c->socket, verb) && send_text(c->socket, argument)))
    shutdown(c->socket, SHUT_WR);
  return true;
}

static bool make_room(channel *c) {
  if (c->start) {
    memmove(c->buffer, c->buffer + c->start, c->end -= c->start);
    c->start = 0;
  }
  if (c->end < c->capacity)
    return true;
  size_t capacity = c->capacity ? 2 * c->capacity : FIRST_CAPACITY;
  char *larger = realloc(c->buffer, capacity);
  if (larger) {
    c->buffer = larger;
    c->capacity = capacity;
  }
  return larger;
}

char *channel_read(channel *c) {
  char *line_end;
  while (c->start == c->end || !(line_end = memchr(c->buffer + c->start, '\n', c->end - c->start))) {
    if (!make_room(c))
      return NULL;
    ssize_t count = recv(c->socket, c->buffer + c->end, c->capacity - c->end, 0);
    if (count > 0)
      c->end += (size_t)count;
    else if (count == 0 || errno != EINTR)
      return NULL;
  }
  char *line = c->buffer + c->start;
  *line_end = 0;
  c->start = (size_t)(line_end + 1 - c->buffer);
  return line;
}

void channel_close(channel *c) {
  shutdown(c->socket, SHUT_RDWR); // a child that the host has forked may hold it open too
  close(c->socket);
  free(c->buffer);
}
