// Preloaded into a process, it shifts the date by the seconds in the file named by WRONG_DATE, on every thread and in
// OpenSSL too. The monotonic clock is left alone, as when a real clock is set.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long shift_s(void) {
  char text[32] = "";
  int file = open(getenv("WRONG_DATE"), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  ssize_t count = read(file, text, sizeof text - 1);
  close(file);
  return count > 0 ? atol(text) : 0;
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  int status = syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += shift_s();
  return status;
}

int gettimeofday(struct timeval* now, void* zone) {
  int status = syscall(SYS_gettimeofday, now, zone);
  now->tv_sec += shift_s();
  return status;
}

time_t time(time_t* copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy) *copy = now.tv_sec;
  return now.tv_sec;
}
