// Preloaded into a process, it makes the disk misbehave as the file named by FAULTY_DISK says at each moment:
// "slow MS" delays every sync, "hang" holds it, and "fail ERRNO" fails every positioned write, which is SQLite's kind.
// "kill N" kills the process at its Nth write, sync or rename.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fault(const char* name, int* number) {
  char word[8] = "";
  FILE* file = fopen(getenv("FAULTY_DISK"), "r");
  if (!file) return 0;
  int fields = fscanf(file, "%7s %d", word, number);
  fclose(file);
  return fields > 0 && strcmp(word, name) == 0;
}

static void step(void) {
  static int steps = 0;
  int last = 0;
  if (fault("kill", &last) && ++steps == last) raise(SIGKILL);
}

int rename(const char* from, const char* to) {
  step();
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int fsync(int descriptor) {
  step();
  int delay_ms = 0;
  while (fault("hang", &delay_ms)) usleep(10000);
  if (fault("slow", &delay_ms)) usleep(delay_ms * 1000);
  return syscall(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) { return fsync(descriptor); }

ssize_t pwrite64(int descriptor, const void* bytes, size_t count, off64_t offset) {
  step();
  int code = 0;
  if (!fault("fail", &code)) return syscall(SYS_pwrite64, descriptor, bytes, count, offset);
  errno = code;
  return -1;
}
