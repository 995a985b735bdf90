#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include <fmt/core.h>

#include "flatout/error.h"

namespace flatout::python {

namespace nb = nanobind;

// Sets options from keyword arguments, as the visitor of the lists that flags are made from.
class Keywords {
 public:
  explicit Keywords(nb::dict given) : given_(std::move(given)) {}

  template <class T>
  void operator()(std::string name, T& member, const char* /*help*/ = "") {
    std::ranges::replace(name, '-', '_');
    if (!given_.contains(name.c_str())) return;
    used_.insert(name);
    const nb::object value = given_[name.c_str()];
    if (!value.is_none() && !read(value, member)) {
      throw nb::type_error(fmt::format("{} cannot be {}", name, nb::repr(value).c_str()).c_str());
    }
  }

  // Raises TypeError for a keyword that no option took.
  void finish() const {
    for (const auto& [key, value] : given_) {
      const std::string name = nb::str(key).c_str();
      if (!used_.contains(name))
        throw nb::type_error(fmt::format("there is no option {}", name).c_str());
    }
  }

 private:
  template <class T>
  static bool read(nb::handle value, T& member) {
    return nb::try_cast(value, member);
  }

  template <class T>
  static bool read(nb::handle value, std::optional<T>& member) {
    member.reset();
    return value.equal(nb::str("auto")) || read(value, member.emplace());
  }

  // A flag that takes text may be given what that text would spell.
  static bool read(nb::handle value, std::string& member) {
    std::filesystem::path text;
    if (nb::isinstance<nb::bool_>(value)) {
      text = nb::cast<bool>(value) ? "yes" : "no";
    } else if (nb::isinstance<nb::int_>(value) || nb::isinstance<nb::float_>(value)) {
      text = nb::str(value).c_str();
    } else if (nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value)) {
      for (const nb::handle item : value)
        text += std::string(text.empty() ? "" : ",") + nb::str(item).c_str();
    } else if (!nb::try_cast(value, text)) {
      return false;
    }
    member = text.string();
    return true;
  }

  nb::dict given_;
  std::set<std::string> used_;
};

}  // namespace flatout::python
