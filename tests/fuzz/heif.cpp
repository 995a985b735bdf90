#include "decode_file.h"
#include "fuzz.h"

void flatout::testing::fuzz_one(std::string input) { decode_file(decode_heif, input); }
