# shellcheck shell=bash
# For checks that need the product with another native build. Source it from the repository's root, once that is built.

# usage: configure_native FOLDER [CMAKE_ARGUMENT...]
configure_native() {
  cmake -S native -B "$1/build" -DSTEADYFRAME_TESTS=ON -DCMAKE_CUDA_COMPILER=NOTFOUND \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$1/build/Release" \
    -DCMAKE_JS_INC="$PWD/node_modules/node-api-headers/include;$PWD/node_modules/node-addon-api" "${@:2}" >/dev/null
}

# usage: build_native FOLDER TARGET...
build_native() {
  cmake --build "$1/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}" >&2
}

# Puts the product and its tests beside the build in FOLDER.
copy_product() {
  local folder=$1
  ln -sfn "$PWD/node_modules" "$folder/../node_modules"
  rm -rf "${folder:?}"/{dist,test}
  cp -r assets bin config dist install.sh package.json scripts test "$folder"
}
