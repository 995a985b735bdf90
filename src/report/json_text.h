#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace flatout {

// Any bytes as a JSON string. Without a "<", no text can end the element that holds it in a page.
inline std::string json_text(std::string_view bytes) {
  std::string json = "\"";
  for (const char character : printable(bytes)) {
    if (character == '"' || character == '\\') json += '\\';
    if (character == '<') {
      json += "\\u003c";
    } else {
      json += character;
    }
  }
  return json + '"';
}

}  // namespace flatout
