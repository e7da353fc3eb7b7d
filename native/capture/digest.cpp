#include "capture/digest.h"

#include <vector>

#include "capture/gst_handles.h"

namespace steadyframe {
namespace {

std::string take(gchar* text) {
  return text ? GstPtr<gchar>(text).get() : "";
}

std::string lowerCase(const std::string& text) {
  return take(g_ascii_strdown(text.c_str(), -1));
}

std::string quote(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::string unescape(const std::string& text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) plain += text[text[at] == '\\' ? ++at : at];
  return plain;
}

}  // namespace

std::optional<DigestChallenge> DigestChallenge::choose(const std::string& headers) {
  // A name with a value is a parameter. One without starts the next challenge.
  static GRegex* const item =
      g_regex_new(R"re(([\w-]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*)))?)re", G_REGEX_RAW, {}, nullptr);
  std::vector<DigestChallenge> offered;
  bool inDigest = false;
  GMatchInfo* match;
  for (g_regex_match(item, headers.c_str(), {}, &match); g_match_info_matches(match);
       g_match_info_next(match, nullptr)) {
    const auto group = [match](int number) { return take(g_match_info_fetch(match, number)); };
    if (group(2).empty()) {
      inDigest = lowerCase(group(1)) == "digest";
      if (inDigest) offered.emplace_back();
    } else if (inDigest) {
      offered.back().parameters_[lowerCase(group(1))] = unescape(group(3)) + group(4);
    }
  }
  g_match_info_free(match);

  std::optional<DigestChallenge> chosen;
  for (const DigestChallenge& challenge : offered) {
    if (challenge.isSupported() && (!chosen || challenge.algorithm() == "md5")) chosen = challenge;
  }
  if (chosen) chosen->hasAlternatives_ = offered.size() > 1;
  return chosen;
}

std::string DigestChallenge::parameter(const char* name) const {
  const auto found = parameters_.find(name);
  return found == parameters_.end() ? "" : found->second;
}

std::string DigestChallenge::algorithm() const {
  return parameter("algorithm").empty() ? "md5" : lowerCase(parameter("algorithm"));
}

bool DigestChallenge::isSupported() const {
  const auto matches = [](const char* pattern, const std::string& text) {
    return g_regex_match_simple(pattern, text.c_str(), G_REGEX_RAW, {});
  };
  return parameters_.count("nonce") && matches("^(md5|sha-?256)(-sess)?$", algorithm()) &&
         matches("^$|\\bauth(?!-)", lowerCase(parameter("qop")));
}

bool DigestChallenge::isOnlyPlainMd5() const {
  return !hasAlternatives_ && algorithm() == "md5" && parameter("qop").empty();
}

bool DigestChallenge::isStale() const {
  return lowerCase(parameter("stale")) == "true";
}

std::string DigestChallenge::authorization(const Credentials& login, const std::string& method, const std::string& uri,
                                           unsigned count) const {
  const GChecksumType type = g_str_has_prefix(algorithm().c_str(), "md5") ? G_CHECKSUM_MD5 : G_CHECKSUM_SHA256;
  const auto hash = [type](const std::string& text) {
    return take(g_compute_checksum_for_string(type, text.c_str(), text.size()));
  };
  const bool hasQop = !parameter("qop").empty();
  const bool isSession = g_str_has_suffix(algorithm().c_str(), "-sess");
  const std::string nonce = parameter("nonce");
  const std::string cnonce = hash(take(g_uuid_string_random())).substr(0, 32);
  const std::string nc = take(g_strdup_printf("%08x", count));

  std::string secret = hash(login.username + ':' + parameter("realm") + ':' + login.password);
  if (isSession) secret = hash(secret + ':' + nonce + ':' + cnonce);
  const std::string protection = hasQop ? nc + ':' + cnonce + ":auth:" : "";
  const std::string response = hash(secret + ':' + nonce + ':' + protection + hash(method + ':' + uri));

  std::string header = "Digest username=" + quote(login.username) + ", realm=" + quote(parameter("realm")) +
                       ", nonce=" + quote(nonce) + ", uri=" + quote(uri) + ", response=" + quote(response);
  if (!parameter("algorithm").empty()) header += ", algorithm=" + parameter("algorithm");
  if (parameters_.count("opaque")) header += ", opaque=" + quote(parameter("opaque"));
  if (hasQop) header += ", qop=auth, nc=" + nc;
  if (hasQop || isSession) header += ", cnonce=" + quote(cnonce);
  return header;
}

}  // namespace steadyframe
