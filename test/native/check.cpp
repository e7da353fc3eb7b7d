#include "check.h"

#include <cstdio>
#include <vector>

namespace {

std::vector<std::pair<const char*, void (*)()>>& tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

}  // namespace

bool check::add(const char* name, void (*body)()) {
  tests().emplace_back(name, body);
  return true;
}

int main() {
  printf("TAP version 14\n1..%zu\n", tests().size());
  int number = 0;
  bool failed = tests().empty();
  for (const auto& [name, body] : tests()) {
    try {
      body();
      printf("ok %d - %s\n", ++number, name);
    } catch (const std::exception& error) {
      printf("not ok %d - %s\n# %s\n", ++number, name, error.what());
      failed = true;
    }
    fflush(stdout);
  }
  return failed;
}
