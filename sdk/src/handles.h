// What callers hold are numbers that are never reused, so a stale one finds nothing.
#pragma once
#include <stdint.h>

typedef struct object object;
typedef void destructor(object *);

// The first member of an engine or a job. Its destructor also tells the two apart.
struct object {
  uintptr_t number;
  int references;
  destructor *destroy;
  object *next;
};

// Returns the handle, which holds the object's one reference.
void *handle_new(object *o, destructor *destroy);

// The object with a new reference, or NULL.
void *handle_find(const void *handle, destructor *kind);

// The object with the handle's own reference, or NULL. The handle is then stale.
void *handle_take(const void *handle, destructor *kind);

void release(object *o);
