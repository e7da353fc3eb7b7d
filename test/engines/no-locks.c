// For LD_PRELOAD: a file system without locks, as a network mount can be.
#include <errno.h>

int flock(int descriptor, int operation) {
  errno = ENOLCK;
  return -1;
}
