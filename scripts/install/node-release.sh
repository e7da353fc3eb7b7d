# shellcheck shell=bash disable=SC2034 # read by node.sh
# The Node.js release that is downloaded where the system's is not suitable. The digests are those of its .tar.gz
# archives; with them pinned here, a mirror need not be trusted.

readonly NODE_VERSION=22.22.0
readonly NODE_SHA256_X64=c33c39ed9c80deddde77c960d00119918b9e352426fd604ba41638d6526a4744
readonly NODE_SHA256_ARM64=25ba95dfb96871fa2ef977f11f95ea90818c8fa15c0f2110771db08d4ba423be
readonly NODE_DEFAULT_MIRROR=https://nodejs.org/dist
