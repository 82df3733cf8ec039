#include "handles.h"
#include <pthread.h>
#include <stddef.h>

// Bindings that keep tags in a pointer's low bits need it aligned.
enum { ALIGNMENT = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static object *objects;
static uintptr_t last_number = 1 << 16;

void *handle_new(object *o, destructor *destroy) {
  pthread_mutex_lock(&lock);
  uintptr_t number = last_number += ALIGNMENT;
  *o = (object){number, 1, destroy, objects};
  objects = o;
  pthread_mutex_unlock(&lock);
  return (void *)number;
}

static object **link_to(const void *handle, destructor *kind) {
  object **link = &objects;
  while (*link && ((*link)->number != (uintptr_t)handle || (*link)->destroy != kind))
    link = &(*link)->next;
  return link;
}

void *handle_find(const void *handle, destructor *kind) {
  pthread_mutex_lock(&lock);
  object *o = *link_to(handle, kind);
  if (o)
    o->references++;
  pthread_mutex_unlock(&lock);
  return o;
}

void *handle_take(const void *handle, destructor *kind) {
  pthread_mutex_lock(&lock);
  object **link = link_to(handle, kind), *o = *link;
  if (o)
    *link = o->next;
  pthread_mutex_unlock(&lock);
  return o;
}

void release(object *o) {
  pthread_mutex_lock(&lock);
  int left = --o->references;
  pthread_mutex_unlock(&lock);
  if (!left)
    o->destroy(o);
}
