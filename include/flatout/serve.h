#pragma once

#include <string>

#include "flatout/inference.h"

namespace flatout {

// Each member but `token` is the flag of the same name.
struct ServeOptions {
  InferenceOptions inference;
  std::string host = "127.0.0.1";
  int port = 8000;  // 0: any that is free
  std::string name = "flatout";
  std::string token;       // clients must send it; needed for any host but loopback
  std::string token_file;  // has the token, in place of the member above
  std::string max_size = "20MB";
  int max_queue = 64;
  std::string timeout = "30s";
};

// Answers HTTP requests until the observer asks for a stop, and then finishes those it has
// accepted.
void serve(ServeOptions options, Observer& observer);

}  // namespace flatout
