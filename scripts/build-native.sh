#!/usr/bin/env bash
# Builds the addon, and the GPU backends whose libraries are installed. Extra arguments go to cmake-js.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/gpu-environment.sh

# Configuring every time notices a library that was installed since.
mkdir -p build
cmake_js=$(node --print 'require.resolve("cmake-js/bin/cmake-js")')
if ! node "$cmake_js" configure "--CDSTEADYFRAME_GPU_ARCH=$(gpu_architecture)" "$@" >build/configure.log 2>&1; then
  cat build/configure.log >&2
  exit 1
fi
sed -n 's/^-- steadyframe: //p' build/configure.log >&2
cmake --build build --parallel "$(nproc)" >&2
