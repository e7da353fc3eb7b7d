#!/usr/bin/env bash
# Node.js for arm64, under QEMU. It takes this script for its own path, so that its children are emulated too.
exec qemu-aarch64 -E GST_REGISTRY_FORK=no -E GST_REGISTRY="$ARM64_ROOT/gstreamer-registry.bin" \
  "$ARM64_ROOT/node/bin/node" --import "data:text/javascript,process.execPath=process.env.ARM64_NODE" "$@"
