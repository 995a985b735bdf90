#pragma once

#include <string>

#include "serve/batcher.h"
#include "serve/http_module.h"

// The Open Inference Protocol (KServe v2) over HTTP, with its extension for binary tensors.
namespace flatout::inline serving {

// Naming the charset also keeps the HTTP library from compressing short answers, which is slow.
constexpr const char* kJsonType = "application/json; charset=utf-8";

std::string server_metadata();
std::string model_metadata(const std::string& name, const std::vector<ClassLabel>& classes);

// Throws Refusal.
HttpResponse infer(HttpRequest& request, const std::string& name, Batcher& batcher);

}  // namespace flatout::inline serving
