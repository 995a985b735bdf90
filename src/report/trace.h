#pragma once

#include <string>
#include <vector>

#include "flatout/stopwatch.h"

namespace flatout::inline report {

// Named spans of time, as a file that Perfetto and Chrome open. It keeps the first 200,000.
class Trace {
 public:
  explicit Trace(bool enabled) : enabled_(enabled) {}

  // From its construction to its end.
  class Span {
   public:
    Span(Trace& trace, const char* name) : trace_(trace), name_(name), start_(trace.now()) {}
    ~Span() {
      if (trace_.enabled_) trace_.add(name_, "", start_, trace_.now() - start_);
    }

   private:
    Trace& trace_;
    const char* name_;
    double start_;
  };

  template <class Work>
  auto span(const char* name, const Work& work) {
    const Span span(*this, name);
    return work();
  }

  void add(const std::string& name, const std::string& detail, double start, double seconds);
  // Does nothing unless it is enabled.
  void write(const std::string& path) const;

 private:
  double now() const { return enabled_ ? clock_.seconds() : 0; }

  bool enabled_;
  Stopwatch clock_;
  std::vector<std::string> events_;
};

}  // namespace flatout::inline report
