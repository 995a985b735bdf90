#include "hub/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"

namespace flatout::inline hub {

std::string variable(std::initializer_list<const char*> names, const std::string& otherwise) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

std::filesystem::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  std::string home = variable({"HOME"});
  if (home.empty()) {
    const passwd* user = getpwuid(getuid());
    if (user == nullptr) reject("there is no home folder to keep downloads in; set XDG_CACHE_HOME");
    home = user->pw_dir;
  }
  return home + path.substr(1);
}

std::string trusted_certificates_file() {
  return variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
}

std::string trusted_certificates_folder() { return variable({"SSL_CERT_DIR"}); }

Certificates complete_certificates(Certificates given, const Certificates& built_in,
                                   const std::filesystem::path& root) {
  const auto fall_back = [](std::string& path, const std::string& candidate) {
    if (path.empty() && ::access(candidate.c_str(), R_OK) == 0) path = candidate;
  };
  fall_back(given.folder, built_in.folder);
  fall_back(given.file, built_in.file);
  for (const char* bundle : {"etc/ssl/certs/ca-certificates.crt",  // Debian, Arch, Alpine
                             "etc/pki/tls/certs/ca-bundle.crt",    // Red Hat, Amazon
                             "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
                             "etc/ssl/ca-bundle.pem",                             // SUSE
                             "etc/ssl/cert.pem"}) {
    fall_back(given.file, root / bundle);
  }
  return given;
}

void create_cache_folder(const std::filesystem::path& folder, std::string_view moved_by) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    reject("cannot create {}: {}; set {} to a folder you can write to", folder.string(),
           error.message(), moved_by);
  }
}

}  // namespace flatout::inline hub
