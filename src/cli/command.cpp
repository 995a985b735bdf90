#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include <fmt/ranges.h>
#include <algorithm>
#include <span>

#include "cli/spelling.h"
#include "flatout/error.h"

namespace flatout::cli {
namespace {

template <class Number>
Number parse_number(const std::string& name, const std::string& text) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) {
    throw InputError(fmt::format(
        "--{} is \"{}\"; give {}", name, text,
        std::is_integral_v<Number> ? "a whole number" : "a number such as 0.5 or 1e-3"));
  }
  return number;
}

template <class Number>
void add_number(const Command& command, const std::string& name, Number& member,
                const std::string& help) {
  command.flag(
      name, std::is_integral_v<Number> ? "N" : "X", Command::Value::required,
      fmt::format("{} (default: {})", help, member),
      [&member, name](const std::string& text) { member = parse_number<Number>(name, text); });
}

template <class Number>
void add_number(const Command& command, const std::string& name, std::optional<Number>& member,
                const std::string& help) {
  command.flag(name, std::is_integral_v<Number> ? "N" : "X", Command::Value::required, help,
               [&member, name](const std::string& text) {
                 member.reset();
                 if (text != "auto") member = parse_number<Number>(name, text);
               });
}

// Help shows only the form that changes the default.
template <class Member>
void add_switch(const Command& command, const std::string& name, Member& member,
                const std::string& help) {
  const bool on = member == true;
  command.flag(name, "", Command::Value::none, on ? "" : help,
               [&member](const std::string& /*none*/) { member = true; });
  command.flag("no-" + name, "", Command::Value::none, on ? "Turn off: " + help : "",
               [&member](const std::string& /*none*/) { member = false; });
}

std::string unknown_word(const std::string& message, const std::string& dashes,
                         const std::string& word, const std::vector<std::string>& names) {
  const std::string meant = likely_meant(word, names);
  return meant.empty() ? message + ';'
                       : fmt::format("{}; did you mean {}{}? Or", message, dashes, meant);
}

// A mistyped word is named first, since the parser's complaint is often only a result of it.
std::string complaint_about(CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> left = app.remaining();
  std::vector<std::string> names;
  if (app.get_require_subcommand_min() > 0 && !left.empty() && !left[0].starts_with('-')) {
    for (CLI::App* command : app.get_subcommands({})) {
      names.push_back(command->get_name());
      for (const CLI::App* inner : command->get_subcommands({})) {
        if (inner->get_name() == left[0])
          return fmt::format("there is no command \"{1}\"; did you mean {0} {1}? Or", names.back(),
                             left[0]);
      }
    }
    return unknown_word(fmt::format("there is no command \"{}\"", left[0]), "", left[0], names);
  }
  for (const std::string& word : left) {
    if (!word.starts_with("--") || word == "--") continue;
    for (const CLI::Option* option : app.get_options())
      names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
    const std::string flag = word.substr(0, word.find('='));
    return unknown_word("there is no flag " + flag, "--", flag.substr(2), names);
  }
  const std::string complaint = error.what();
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional() && option->get_required()) names.push_back(option->get_name());
    if (dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr &&
        option->get_expected_min() > 0 && complaint.starts_with(option->get_name() + ':'))
      return fmt::format("{0} needs a value after it, as in {0} {1};", option->get_name(),
                         option->get_type_name());
  }
  if (dynamic_cast<const CLI::RequiredError*>(&error) != nullptr && names.size() > 1)
    return fmt::format("{} needs {}, in that order;", app.get_name(), fmt::join(names, " and "));
  return complaint + ';';
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& summary,
                            const std::string& examples) const {
  app_->require_subcommand(1);
  CLI::App* app = app_->add_subcommand(name, summary);
  app->require_subcommand(0, 0);
  app->footer(examples.empty() ? "" : "Examples:\n" + examples);
  return {*app, *invocation_};
}

void Command::argument(const std::string& name, std::string& member,
                       const std::string& help) const {
  app_->add_option(name, member, help)->required()->type_name("");
}

void Command::optional_argument(const std::string& name, const std::string& help,
                                const Setter& set) const {
  app_->add_option_function<std::string>(name, set, help)->type_name("");
}

void Command::arguments(const std::string& name, std::vector<std::string>& member,
                        const std::string& help) const {
  app_->add_option(name, member, help)->required()->type_name("");
}

void Command::flag(const std::string& name, const std::string& value_name, Value value,
                   const std::string& help, const Setter& set) const {
  const std::string names = (name == "batch-size" ? "-b,--" : "--") + name;
  CLI::Option* option =
      value == Value::none
          ? app_->add_flag_callback(
                    names, [set] { set(""); }, help)
                ->disable_flag_override()
          : app_->add_option_function<std::string>(names, set, help)->type_name(value_name);
  if (value == Value::optional) option->expected(0, 1);
  option->take_last()->group(help.empty() ? "" : section_);
}

void Command::operator()(const std::string& name, std::string& member,
                         const std::string& help) const {
  const bool shown = !member.empty() && member != "auto";
  flag(name, "TEXT", Value::required, shown ? fmt::format("{} (default: {})", help, member) : help,
       [&member](const std::string& text) { member = text; });
}

void Command::operator()(const std::string& name, bool& member, const std::string& help) const {
  add_switch(*this, name, member, help);
}

void Command::operator()(const std::string& name, int& member, const std::string& help) const {
  add_number(*this, name, member, help);
}

void Command::operator()(const std::string& name, std::int64_t& member,
                         const std::string& help) const {
  add_number(*this, name, member, help);
}

void Command::operator()(const std::string& name, double& member, const std::string& help) const {
  add_number(*this, name, member, help);
}

void Command::operator()(const std::string& name, std::optional<bool>& member,
                         const std::string& help) const {
  add_switch(*this, name, member, help);
}

void Command::operator()(const std::string& name, std::optional<int>& member,
                         const std::string& help) const {
  add_number(*this, name, member, help);
}

void Command::operator()(const std::string& name, std::optional<double>& member,
                         const std::string& help) const {
  add_number(*this, name, member, help);
}

void Command::main_flags(const std::vector<std::string>& names) const {
  if (invocation_->lists_all_flags) return;
  const std::vector<CLI::Option*> listed = app_->get_options([](const CLI::Option* option) {
    return option->nonpositional() && !option->get_group().empty();
  });
  for (CLI::Option* option : listed) option->group("");
  app_->get_help_ptr()->group("Options");
  for (const std::string& name : names) app_->get_option("--" + name)->group("Options");
  app_->footer(fmt::format("--help-all lists {} more flags.\n\n{}",
                           listed.size() - names.size() - 1, app_->get_footer()));
}

void Command::unlist(const std::vector<std::string>& names) const {
  for (const std::string& name : names) app_->get_option("--" + name)->group("");
}

void Command::force(bool& member) const {
  flag("force", "", Value::none,
       "Replace an output file that flatout did not write; never an input",
       [&member](const std::string& /*none*/) { member = true; });
}

void Command::on_run(const Action& action, const std::function<int()>& ranks) const {
  app_->add_flag("--json", invocation_->json, "Print the result as one JSON document")
      ->trigger_on_parse();
  app_->callback([invocation = invocation_, action, ranks] {
    invocation->action = action;
    invocation->ranks = ranks;
  });
}

void parse(int argc, char** argv, const std::function<void(const Command&)>& declare,
           Invocation& invocation) {
  CLI::App app("Trains and runs image classifiers as fast as the hardware allows.", "flatout");
  app.set_help_flag("-h,--help,--help-all", "Show the main flags, or all of them");
  invocation.lists_all_flags =
      std::ranges::count(std::span(argv, argc), std::string_view("--help-all")) > 0;
  app.set_version_flag("--version", "flatout " FLATOUT_VERSION);
  app.footer("Start with `flatout train DATA`, where DATA has a folder of images for each class.");
  declare({app, invocation});
  try {
    if (argc < 2) throw CLI::CallForHelp();
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::string path = "flatout";
    CLI::App* deepest = &app;
    while (!deepest->get_subcommands().empty()) {
      deepest = deepest->get_subcommands().front();
      path += ' ' + deepest->get_name();
    }
    throw InputError(fmt::format("{} see `{} --help`", complaint_about(*deepest, error), path));
  }
}

}  // namespace flatout::cli
