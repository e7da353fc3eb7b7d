#include "backends/module.h"

#include <dlfcn.h>

namespace steadyframe {

const BackendModule& openBackendModule(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library ? dlsym(library, "steadyframe_backend_module") : nullptr;
  if (!entry) throw std::runtime_error(dlerror());
  return *reinterpret_cast<decltype(&steadyframe_backend_module)>(entry)();
}

}  // namespace steadyframe
