// Preloaded on Linux, this numbers every call that changes a file under one folder, and spoils the chosen one.
// It sits below Python, SQLite and the hub's client, so it misses none of their writes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum { NONE, KILL, POWER_CUT, FULL_DISK, READ_ONLY, INTERRUPT, PAUSE }; // as in launcher.py
enum { MAX_FILES = 1000 };

static char folder[PATH_MAX];
static int fault, fault_step, steps;
static struct {
  ino_t inode;
  int handle;
  off_t synced_bytes;
} written[MAX_FILES];
static int written_count;

void arm(const char *watched, int kind, int step) {
  snprintf(folder, sizeof folder, "%s/", watched);
  fault = kind, fault_step = step;
}

int steps_taken(void) { return steps; }

// What was added to a file since its last sync is gone, though its name may have reached the disk.
void cut_power(void) {
  for (int i = 0; i < written_count; i++) {
    struct stat status;
    if (!fstat(written[i].handle, &status) && status.st_size > written[i].synced_bytes)
      REAL(ftruncate64)(written[i].handle, written[i].synced_bytes);
  }
}

static bool watches(int handle, const char *path) {
  char link[32], base[PATH_MAX] = "";
  if (!*folder)
    return false;
  if (*path != '/') {
    snprintf(link, sizeof link, handle == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", handle);
    if (readlink(link, base, sizeof base - 1) < 0)
      return false;
    path = base;
  }
  return !strncmp(path, folder, strlen(folder));
}

static void note_length(int handle, bool synced) {
  struct stat status;
  if (fault != POWER_CUT || fstat(handle, &status) || !S_ISREG(status.st_mode))
    return;
  int i = 0;
  while (i < written_count && written[i].inode != status.st_ino)
    i++;
  if (i == written_count && i < MAX_FILES) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    written[i].inode = status.st_ino, written[i].handle = REAL(open64)(link, O_WRONLY), written_count++;
    synced = true;
  }
  if (synced && i < MAX_FILES)
    written[i].synced_bytes = status.st_size;
}

// Take a step, and say whether the call must fail. A full or read-only disk stays so.
static bool fails(bool needs_space) {
  int step = steps++;
  if (step == fault_step && fault == POWER_CUT)
    cut_power();
  if (step == fault_step && (fault == KILL || fault == POWER_CUT))
    raise(SIGKILL);
  if (step == fault_step && (fault == INTERRUPT || fault == PAUSE))
    kill(getpid(), fault == PAUSE ? SIGSTOP : SIGINT);
  if (step < fault_step || !(fault == READ_ONLY || (fault == FULL_DISK && needs_space)))
    return false;
  errno = fault == READ_ONLY ? EROFS : ENOSPC;
  return true;
}

static bool tears(void) { return steps == fault_step && (fault == KILL || fault == FULL_DISK); }
static bool exists(int handle, const char *path) { return !faccessat(handle, path, F_OK, AT_SYMLINK_NOFOLLOW); }

ssize_t write(int handle, const void *data, size_t bytes) {
  if (watches(handle, "")) {
    note_length(handle, false);
    if (tears())
      REAL(write)(handle, data, bytes / 2);
    if (fails(true))
      return -1;
  }
  return REAL(write)(handle, data, bytes);
}

ssize_t pwrite64(int handle, const void *data, size_t bytes, off64_t offset) {
  if (watches(handle, "")) {
    note_length(handle, false);
    if (tears())
      REAL(pwrite64)(handle, data, bytes / 2, offset);
    if (fails(true))
      return -1;
  }
  return REAL(pwrite64)(handle, data, bytes, offset);
}

int fsync(int handle) {
  if (!watches(handle, ""))
    return REAL(fsync)(handle);
  if (fails(true))
    return -1;
  note_length(handle, true);
  return 0; // only `cut_power` can tell, and a real sync would be most of the tests' time
}

int fdatasync(int handle) { return fsync(handle); }

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (flags & (O_WRONLY | O_RDWR) && watches(AT_FDCWD, path) && fails(!exists(AT_FDCWD, path)))
    return -1;
  return REAL(open64)(path, flags, mode);
}

#define SPOIL(name, parameters, arguments, is_step, needs_space)                                             \
  int name parameters { return (is_step) && fails(needs_space) ? -1 : REAL(name) arguments; }
#define THERE(handle, path) (watches(handle, path) && exists(handle, path))

SPOIL(mkdir, (const char *path, mode_t mode), (path, mode), watches(AT_FDCWD, path) && !exists(AT_FDCWD, path), true)
SPOIL(rename, (const char *from, const char *to), (from, to), watches(AT_FDCWD, to), false)
SPOIL(unlink, (const char *path), (path), THERE(AT_FDCWD, path), false)
SPOIL(unlinkat, (int handle, const char *path, int flags), (handle, path, flags), THERE(handle, path), false)
SPOIL(rmdir, (const char *path), (path), THERE(AT_FDCWD, path), false)
SPOIL(ftruncate64, (int handle, off64_t bytes), (handle, bytes), watches(handle, ""), false)
SPOIL(utimensat, (int handle, const char *path, const struct timespec times[2], int flags),
      (handle, path, times, flags), THERE(handle, path), false)
