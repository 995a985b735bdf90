#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace flatout::cli {

// What a command prints on standard output: `json` with --json, otherwise `text`.
struct Report {
  std::string json;
  std::string text;
  bool failed = false;  // the exit status is then 1
};

using Action = std::function<Report(Console&)>;

// What the command line asked for.
struct Invocation {
  Action action;
  bool json = false;
  bool lists_all_flags = false;
  std::function<int()> ranks;  // may be empty
};

// Declares one command's arguments. It keeps the parser, which is slow to compile, in one file.
// The members that it binds must outlive the parsing, and are set in the order of declaration.
class Command {
 public:
  Command(CLI::App& app, Invocation& invocation) : app_(&app), invocation_(&invocation) {}

  Command subcommand(const std::string& name, const std::string& summary,
                     const std::string& examples = "") const;
  // The heading in --help of the flags declared from here on.
  void section(const std::string& heading) { section_ = heading; }

  void argument(const std::string& name, std::string& member, const std::string& help) const;
  void arguments(const std::string& name, std::vector<std::string>& member,
                 const std::string& help) const;

  // These declare --NAME, and so suit for_each_field. A bool also gets --no-NAME, and an optional
  // number also takes "auto".
  void operator()(const std::string& name, std::string& member, const std::string& help) const;
  void operator()(const std::string& name, bool& member, const std::string& help) const;
  void operator()(const std::string& name, int& member, const std::string& help) const;
  void operator()(const std::string& name, std::int64_t& member, const std::string& help) const;
  void operator()(const std::string& name, double& member, const std::string& help) const;
  void operator()(const std::string& name, std::optional<bool>& member,
                  const std::string& help) const;
  void operator()(const std::string& name, std::optional<int>& member,
                  const std::string& help) const;
  void operator()(const std::string& name, std::optional<double>& member,
                  const std::string& help) const;

  using Setter = std::function<void(const std::string&)>;
  void optional_argument(const std::string& name, const std::string& help, const Setter& set) const;
  enum class Value { required, optional, none };  // an absent value arrives as ""
  void flag(const std::string& name, const std::string& value_name, Value value,
            const std::string& help, const Setter& set) const;

  // These two come after the flags that they name. --help then shows only the main flags, and
  // --help-all the others too. Unlisted flags are accepted, but do nothing for this command.
  void main_flags(const std::vector<std::string>& names) const;
  void unlist(const std::vector<std::string>& names) const;

  // Whether --json was given, once the command line is parsed.
  bool wants_json() const { return invocation_->json; }
  // --force, for a command that writes files.
  void force(bool& member) const;

  // Adds --json, and says what to do when this command is chosen.
  // `ranks` then says how many processes should do it.
  void on_run(const Action& action, const std::function<int()>& ranks = {}) const;

 private:
  CLI::App* app_;
  Invocation* invocation_;
  std::string section_ = "Options";
};

// Parses the command line, after `declare` has added the commands. Leaves the action empty if it
// only had to print help or the version. Throws InputError for bad usage.
void parse(int argc, char** argv, const std::function<void(const Command&)>& declare,
           Invocation& invocation);

}  // namespace flatout::cli
