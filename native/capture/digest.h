#pragma once

#include <map>
#include <optional>
#include <string>

namespace steadyframe {

struct Credentials {
  std::string username;
  std::string password;
};

// A server's demand for a digest login (RFC 7616), as RTSP and HTTP cameras both send it.
class DigestChallenge {
 public:
  // Takes the WWW-Authenticate headers, joined by commas. MD5 is preferred, since some cameras offer SHA-256 for
  // accounts that have no SHA-256 hash. Empty if there is no digest that can be answered.
  static std::optional<DigestChallenge> choose(const std::string& headers);

  // Whether it is MD5 without qop, as in RFC 2069, and no other digest was offered.
  bool isOnlyPlainMd5() const;
  bool isStale() const;

  // The Authorization header. `count` numbers the requests that answer this challenge, from 1.
  std::string answer(const Credentials& login, const std::string& method, const std::string& uri, unsigned count) const;

 private:
  std::string parameter(const char* name) const;
  std::string algorithm() const;
  bool canAnswer() const;

  std::map<std::string, std::string> parameters_;
  bool hasAlternatives_ = false;
};

}  // namespace steadyframe
