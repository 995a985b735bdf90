#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "flatout/inference.h"
#include "flatout/text.h"
#include "formats/safetensors.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

std::string paths_json(const Embeddings& embeddings) {
  nlohmann::json list = nlohmann::json::array();
  for (const std::string& path : embeddings.paths) list.push_back(valid_utf8(path));
  return list.dump();
}

// Version 1.0 of NumPy's format, with a header of 128 bytes.
void write_npy(const fs::path& path, const Embeddings& embeddings) {
  const std::string header =
      std::string("\x93NUMPY\x01\x00\x76\x00", 10) +
      fmt::format("{:<117}\n",
                  fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}",
                              embeddings.paths.size(), embeddings.width));
  AtomicFile file(path);
  file.write(header.data(), header.size());
  file.write(embeddings.features.data(), embeddings.features.size() * sizeof(float));
  file.commit();
}

}  // namespace

Embeddings embed(InferenceOptions options, const std::vector<std::string>& paths,
                 const OutputFile& out, Observer& observer) {
  const fs::path file = out.path;
  const bool is_npy = file.extension() == ".npy";
  if (!is_npy && file.extension() != ".safetensors")
    reject("--out is \"{}\"; give a file whose name ends in .npy or .safetensors", out.path);
  const fs::path beside = fs::path(file).replace_extension(".paths.json");
  check_output(
      {file, OutputKind::features, "--out", out.force, paths, options.model, options.reading});
  if (is_npy)
    check_output({beside, OutputKind::feature_paths, "--out's list", out.force, paths,
                  options.model, options.reading});

  options.needs_head = false;
  Embeddings found = Predictor(options, observer).embed(paths);
  if (is_npy) {
    write_npy(link_target(file), found);
    write_file(link_target(beside), fmt::format("{}{}}}\n", kPathsOpening, paths_json(found)));
    return found;
  }
  TensorFile tensors{.metadata = {{"creator", "flatout embed"}, {"paths", paths_json(found)}}};
  HostTensor& features = tensors.tensors["features"] = {{std::ssize(found.paths), found.width},
                                                        std::move(found.features)};
  write_safetensors(link_target(file), tensors);
  found.features = std::move(features.values);
  return found;
}

}  // namespace flatout
