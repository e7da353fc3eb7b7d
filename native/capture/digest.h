#pragma once

#include <map>
#include <optional>
#include <string>

namespace steadyframe {

struct Credentials {
  std::string username;
  std::string password;
};

// A digest authentication challenge (RFC 7616), from an RTSP or HTTP camera.
class DigestChallenge {
 public:
  // Takes the WWW-Authenticate headers, joined by commas. MD5 is preferred, because some cameras offer SHA-256 for
  // accounts that have no SHA-256 hash. Returns nothing if no digest is supported.
  static std::optional<DigestChallenge> choose(const std::string& headers);

  // Whether it is MD5 without qop, as in RFC 2069, and no other digest was offered.
  bool isOnlyPlainMd5() const;
  bool isStale() const;

  // Returns the Authorization header. `count` numbers the requests that use this challenge, from 1.
  std::string authorization(const Credentials& login, const std::string& method, const std::string& uri,
                            unsigned count) const;

 private:
  std::string parameter(const char* name) const;
  std::string algorithm() const;
  bool isSupported() const;

  std::map<std::string, std::string> parameters_;
  bool hasAlternatives_ = false;
};

}  // namespace steadyframe
