#pragma once

#include <string_view>

namespace flatout::inline report {

struct PageAsset {
  std::string_view text;
  std::string_view sha256;  // 32 bytes, by which the page's security policy admits the text
};

// The files of report/page, which embed.cmake compiles in.
extern const PageAsset kPageStyle;
extern const PageAsset kPageScript;

}  // namespace flatout::inline report
