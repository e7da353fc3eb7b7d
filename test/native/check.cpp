#include "check.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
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

// With an argument, it runs only the tests whose names contain it.
int main(int count, char** arguments) {
  const auto isOther = [&](const auto& test) { return count > 1 && !strstr(test.first, arguments[1]); };
  tests().erase(std::remove_if(tests().begin(), tests().end(), isOther), tests().end());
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
