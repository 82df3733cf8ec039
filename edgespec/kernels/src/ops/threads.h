// The few calls that the pool needs from the system's threads. Include it before any other header.
#pragma once

#if defined(_WIN32)
#include <stdbool.h>
#include <stdint.h>
#include <windows.h>

typedef HANDLE thread_handle;
typedef SRWLOCK mutex;
typedef CONDITION_VARIABLE condition;
#define THREAD_FUNCTION(name, argument) DWORD WINAPI name(void *argument)

static inline bool start_thread(thread_handle *handle, LPTHREAD_START_ROUTINE run, void *argument) {
  return (*handle = CreateThread(NULL, 0, run, argument, 0, NULL)) != NULL;
}
static inline void join_thread(thread_handle handle) { WaitForSingleObject(handle, INFINITE), CloseHandle(handle); }
static inline void yield_core(void) { SwitchToThread(); }
static inline void init_waiting(mutex *m, condition *c) { InitializeSRWLock(m), InitializeConditionVariable(c); }
static inline void free_waiting(mutex *m, condition *c) { (void)m, (void)c; }
static inline void lock(mutex *m) { AcquireSRWLockExclusive(m); }
static inline void unlock(mutex *m) { ReleaseSRWLockExclusive(m); }
static inline void wait_on(condition *c, mutex *m) { SleepConditionVariableSRW(c, m, INFINITE, 0); }
static inline void notify(condition *c) { WakeConditionVariable(c); }

static inline int64_t nanoseconds(void) {
  LARGE_INTEGER count, rate;
  QueryPerformanceCounter(&count), QueryPerformanceFrequency(&rate);
  return (int64_t)((double)count.QuadPart * 1e9 / (double)rate.QuadPart);
}

#else
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef pthread_t thread_handle;
typedef pthread_mutex_t mutex;
typedef pthread_cond_t condition;
#define THREAD_FUNCTION(name, argument) void *name(void *argument)

// Signals are the host program's, so the new thread blocks them all.
static inline bool start_thread(thread_handle *handle, void *(*run)(void *), void *argument) {
  enum { STACK_BYTES = 512 << 10 }; // the usual 8 MB would count against a limit on address space
  sigset_t all, before;
  pthread_attr_t attributes;
  sigfillset(&all), pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, STACK_BYTES);
  bool started = pthread_create(handle, &attributes, run, argument) == 0;
  pthread_attr_destroy(&attributes), pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}
static inline void join_thread(thread_handle handle) { pthread_join(handle, NULL); }
static inline void yield_core(void) { sched_yield(); }
static inline void init_waiting(mutex *m, condition *c) { pthread_mutex_init(m, NULL), pthread_cond_init(c, NULL); }
static inline void free_waiting(mutex *m, condition *c) { pthread_mutex_destroy(m), pthread_cond_destroy(c); }
static inline void lock(mutex *m) { pthread_mutex_lock(m); }
static inline void unlock(mutex *m) { pthread_mutex_unlock(m); }
static inline void wait_on(condition *c, mutex *m) { pthread_cond_wait(c, m); }
static inline void notify(condition *c) { pthread_cond_signal(c); }

static inline int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
#endif

static inline void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}
