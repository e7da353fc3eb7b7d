// Sends one datagram to a Unix socket, which is all that sd_notify needs and Node.js cannot do.
#include <node_api.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace {

struct Bytes {
  void* data = nullptr;
  size_t size = 0;
};

// Returns 0 or an errno. It never blocks, because the daemon's only thread calls it.
int sendDatagram(const Bytes& path, const Bytes& message) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size == 0) return EINVAL;
  if (path.size > sizeof address.sun_path) return ENAMETOOLONG;
  std::memcpy(address.sun_path, path.data, path.size);

  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (sender < 0) return errno;
  const ssize_t sent = sendto(sender, message.data, message.size, MSG_DONTWAIT | MSG_NOSIGNAL,
                              reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + path.size);
  const int error = sent < 0 ? errno : 0;
  close(sender);
  return error;
}

napi_value jsSendDatagram(napi_env env, napi_callback_info call) {
  size_t count = 2;
  napi_value arguments[2];
  Bytes path, message;
  napi_value result = nullptr;
  if (napi_get_cb_info(env, call, &count, arguments, nullptr, nullptr) != napi_ok ||
      napi_get_buffer_info(env, arguments[0], &path.data, &path.size) != napi_ok ||
      napi_get_buffer_info(env, arguments[1], &message.data, &message.size) != napi_ok) {
    napi_throw_type_error(env, nullptr, "sendDatagram takes two buffers: the address and the message");
  } else {
    napi_create_int32(env, sendDatagram(path, message), &result);
  }
  return result;
}

}  // namespace

NAPI_MODULE_INIT() {
  napi_value function = nullptr;
  napi_create_function(env, "sendDatagram", NAPI_AUTO_LENGTH, jsSendDatagram, nullptr, &function);
  napi_set_named_property(env, exports, "sendDatagram", function);
  return exports;
}
