#include "hub/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <memory>

#include "base/error.h"
#include "hub/environment.h"

namespace flatout::inline hub {
namespace {

constexpr int kMaxRedirects = 10;

// Such as "https://huggingface.co:443".
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")) {
    throw NetworkError("an address is not a valid HTTP or HTTPS one", false);
  }
  return part(CURLUPART_SCHEME) + "://" + part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT);
}

bool is_transient(CURLcode code) {
  return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE;
}

// One request and its response. With a null `receive`, it is a HEAD request.
class Exchange {
 public:
  Exchange(const HttpRequest& request, std::int64_t offset, const BodyReceiver* receive)
      : request_(request), offset_(offset), receive_(receive) {
    static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (kStarted == CURLE_OK) curl_.reset(curl_easy_init());
    if (!curl_) fail("cannot start libcurl");
  }

  HttpResponse run(const std::string& url, bool with_token) {
    configure(url, with_token);
    const CURLcode code = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    response_.status = status();
    if (code != CURLE_OK && !body_declined_) {
      throw NetworkError(
          error_[0] != '\0' ? without_credentials(error_.data()) : curl_easy_strerror(code),
          is_transient(code));
    }
    return response_;
  }

  // Empty if the response was no redirect.
  std::string redirect() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
    return url != nullptr ? url : "";
  }

 private:
  void configure(const std::string& url, bool with_token) {
    const auto set = [&](CURLoption option, auto value) {
      curl_easy_setopt(curl_.get(), option, value);
    };
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "flatout");
    set(CURLOPT_NOBODY, receive_ == nullptr ? 1L : 0L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(request_.patience.count()));
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request_.patience.count()));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    const curl_version_info_data* built = curl_version_info(CURLVERSION_NOW);
    const Certificates trusted = complete_certificates(
        {request_.ca_file, request_.ca_folder}, {built->cainfo != nullptr ? built->cainfo : "",
                                                 built->capath != nullptr ? built->capath : ""});
    set(CURLOPT_CAINFO, trusted.file.empty() ? nullptr : trusted.file.c_str());
    set(CURLOPT_CAPATH, trusted.folder.empty() ? nullptr : trusted.folder.c_str());
    if (offset_ > 0) set(CURLOPT_RANGE, fmt::format("{}-", offset_).c_str());
    if (with_token && !request_.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request_.token.c_str());
    }
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_HEADERFUNCTION, on_bytes<&Exchange::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, on_bytes<&Exchange::take_body>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, on_progress);
    set(CURLOPT_XFERINFODATA, this);
  }

  // An exception must not pass through libcurl, so the callbacks keep it for `run`.
  template <bool (Exchange::*Take)(std::string_view)>
  static std::size_t on_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
    auto& self = *static_cast<Exchange*>(context);
    try {
      return (self.*Take)({bytes, count}) ? count : 0;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
  }

  static int on_progress(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Exchange*>(context);
    try {
      if (self.request_.heartbeat && !self.thrown_) self.request_.heartbeat();
      return 0;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 1;
    }
  }

  bool take_header(std::string_view line) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) return true;
    std::string name(line.substr(0, colon));
    for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
    line.remove_prefix(std::min(line.find_first_not_of(" \t", colon + 1), line.size()));
    response_.headers[name] = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
    return true;
  }

  bool take_body(std::string_view bytes) {
    const long code = status();
    if (code == 200) {
      const auto repeated = std::min<std::int64_t>(offset_, std::ssize(bytes));
      bytes.remove_prefix(repeated);
      offset_ -= repeated;
    } else if (code != 206) {
      // An error page is of no use and could be endless, but libcurl reports a redirect's target
      // only after reading its body.
      body_declined_ = code >= 400;
      return !body_declined_;
    } else if (!response_.header("content-range").starts_with(fmt::format("bytes {}-", offset_))) {
      throw NetworkError("the server sent the wrong part of the file", false);
    }
    response_.status = code;
    (*receive_)(response_, bytes);
    return true;
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  const HttpRequest& request_;
  std::int64_t offset_;
  const BodyReceiver* receive_;
  HttpResponse response_;
  bool body_declined_ = false;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{nullptr, curl_easy_cleanup};
};

// Redirects are followed here, as libcurl's rule for where a token may go varies with its version.
HttpResponse follow(const HttpRequest& request, std::int64_t offset, const BodyReceiver* receive,
                    const std::string& final_header = "") {
  const std::string home = origin_of(request.url);
  std::string url = request.url;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    Exchange exchange(request, offset, receive);
    HttpResponse response = exchange.run(url, origin_of(url) == home);
    url = exchange.redirect();
    if (url.empty()) return response;
    if (receive == nullptr && (response.headers.contains(final_header) || origin_of(url) != home))
      return response;
    if (home.starts_with("https:") && !origin_of(url).starts_with("https:")) {
      throw NetworkError("the server redirected from HTTPS to plain HTTP", false);
    }
  }
  throw NetworkError(fmt::format("there were more than {} redirects", kMaxRedirects), false);
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

// By text, because a password with a stray '/' or '#' keeps an address from being parsed.
std::string without_credentials(const std::string& text) {
  const std::size_t at = text.rfind('@');
  if (at == std::string::npos) return text;
  const std::size_t scheme = text.find("://");
  return text.substr(0, scheme < at ? scheme + 3 : 0) + text.substr(at + 1);
}

bool is_sent_in_clear(const std::string& url) {
  constexpr std::string_view kPlain = "http://";
  const std::string origin = origin_of(url);
  if (!origin.starts_with(kPlain)) return false;
  const std::string host = origin.substr(kPlain.size(), origin.rfind(':') - kPlain.size());
  in_addr address{};
  const bool loopback = inet_pton(AF_INET, host.c_str(), &address) == 1 &&
                        ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET;
  return !loopback && host != "localhost" && host != "[::1]";
}

HttpResponse http_head(const HttpRequest& request, const std::string& final_header) {
  return follow(request, 0, nullptr, final_header);
}

HttpResponse http_get(const HttpRequest& request, std::int64_t offset,
                      const BodyReceiver& receive) {
  return follow(request, offset, &receive);
}

}  // namespace flatout::inline hub
