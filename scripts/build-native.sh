#!/usr/bin/env bash
# Builds the addon, and the GPU back ends whose libraries are installed. Extra arguments go to cmake-js.
set -euo pipefail
cd "$(dirname "$0")/.."
# JetPack leaves nvcc off the PATH.
export PATH="$PATH:/usr/local/cuda/bin"

# Compiling for the exact GPU keeps the driver from compiling kernels at start-up.
gpu_architecture() {
  local board=''
  [[ -r /proc/device-tree/compatible ]] && board=$(tr '\0' ' ' </proc/device-tree/compatible)
  case $board in
    *tegra194*) echo 72 ;;
    *tegra234*) echo 87 ;;
    *tegra264*) echo 110 ;;
    *) nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | grep -x '[0-9]\+' || echo 87 ;;
  esac
}

if [[ -z ${TORCH_ROOT:-} ]]; then
  TORCH_ROOT=$(python3 -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])' 2>/dev/null || true)
  export TORCH_ROOT
fi

# Configuring every time notices a library that was installed since.
node node_modules/cmake-js/bin/cmake-js configure --log-level error "--CDSTEADYFRAME_GPU_ARCH=$(gpu_architecture)" "$@" >&2
cmake --build build --parallel "$(nproc)" >&2
