#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

namespace flatout::testing {

// Leaves HOME as the only variable until the end of the scope.
class BareEnvironment {
 public:
  explicit BareEnvironment(const std::filesystem::path& home) {
    for (char** entry = environ; *entry != nullptr; ++entry) saved_.emplace_back(*entry);
    clearenv();
    setenv("HOME", home.c_str(), 1);
  }
  ~BareEnvironment() {
    clearenv();
    for (const std::string& entry : saved_) {
      const std::size_t equals = entry.find('=');
      setenv(entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str(), 1);
    }
  }

 private:
  std::vector<std::string> saved_;
};

}  // namespace flatout::testing
