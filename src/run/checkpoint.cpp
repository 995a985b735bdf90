#include "run/checkpoint.h"

#include <xxhash.h>

#include "base/error.h"
#include "models/metadata.h"

namespace flatout::inline run {
namespace {

constexpr const char* kVersion = "2";
constexpr const char* kVersionWithoutSplit = "1";
constexpr const char* kVersionKey = "flatout_checkpoint";
constexpr const char* kChecksumKey = "checksum";
constexpr const char* kStateName = ":run";

// Version 1 has this in place of the checksum that write_safetensors adds.
std::string checksum_of(const TensorFile& file) {
  std::uint64_t sum = 0;
  const auto add = [&](const auto& values) {
    sum = XXH3_64bits_withSeed(values.data(), values.size() * sizeof values[0], sum);
  };
  for (const auto& [name, tensor] : file.tensors) add(tensor.values);
  for (const auto& [name, bytes] : file.byte_strings) add(bytes);
  return fmt::format("{:016x}", sum);
}

}  // namespace

void write_checkpoint(const std::filesystem::path& path, const ModelSpec& spec, Weights& tensors,
                      const RunState& state) {
  TensorFile file{.tensors = std::move(tensors), .metadata = to_metadata(spec)};
  file.byte_strings[kStateName] = encode(state);
  file.metadata.emplace(kVersionKey, kVersion);
  write_safetensors(path, file);
  tensors = std::move(file.tensors);
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  const auto check_version = [&](const Metadata& metadata) {
    const auto found = metadata.find(kVersionKey);
    if (found == metadata.end() || found->second == kVersion ||
        found->second == kVersionWithoutSplit)
      return;
    throw NewerCheckpoint(fmt::format(
        "{} has checkpoint version {}, but this flatout reads version {}; upgrade flatout",
        path.string(), found->second, kVersion));
  };
  TensorFile file = read_safetensors(path, check_version);
  check_version(file.metadata);
  try {
    if (!file.metadata.contains(kVersionKey) || !is_our_metadata(file.metadata))
      reject("it is not a checkpoint");
    if (file.metadata[kVersionKey] == kVersionWithoutSplit &&
        file.metadata[kChecksumKey] != checksum_of(file))
      reject("it fails its checksum");
    return {from_metadata(file.metadata, "its model"), std::move(file.tensors),
            decode_run_state(file.byte_strings[kStateName])};
  } catch (const InputError& error) {
    reject("cannot resume from {}: {}; start a new run with --model {}", path.string(),
           error.what(), (path.parent_path() / "last.safetensors").string());
  }
}

}  // namespace flatout::inline run
