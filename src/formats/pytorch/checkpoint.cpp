// torch.save has two layouts:
//   zipped   FOLDER/data.pkl is the pickle, and FOLDER/data/KEY holds each storage
//   legacy   pickles of a magic number, a version, facts about the machine, the object and the list
//            of storage keys; then each storage, as its number of elements in 8 bytes and its data

#include "formats/pytorch/checkpoint.h"

#include <cstring>

#include "formats/damage.h"
#include "formats/other_formats.h"
#include "formats/pytorch/pickle.h"
#include "formats/pytorch/remedies.h"
#include "formats/pytorch/state_dict.h"
#include "formats/pytorch/zip_archive.h"

namespace flatout::inline formats {
namespace {

constexpr std::string_view kLegacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr std::int64_t kLegacyVersion = 1001;

// Compression, shared storages and strides of zero all let a small file describe a huge one.
class Allowance {
 public:
  Allowance(std::uint64_t file_bytes, std::string_view what)
      : limit_(kFreeBytes + kGrowth * file_bytes), what_(what) {}

  void spend(std::uint64_t bytes) {
    if (bytes > limit_ - spent_) {
      throw Unusable(fmt::format("its {} exceed {}, the limit for a file of its size", what_,
                                 format_bytes(limit_)),
                     "check that it is the right file, or convert it to safetensors in Python");
    }
    spent_ += bytes;
  }

 private:
  static constexpr std::uint64_t kFreeBytes = 64'000'000;
  static constexpr std::uint64_t kGrowth = 32;

  std::uint64_t limit_;
  std::string_view what_;
  std::uint64_t spent_ = 0;
};

// Grouped so that each storage is unpacked once, and only one at a time.
std::map<std::string_view, std::vector<TensorView>> views_by_storage(std::vector<TensorView> views,
                                                                     std::uint64_t file_bytes) {
  Allowance allowance(file_bytes, "expanded tensors");
  std::map<std::string_view, std::vector<TensorView>> groups;
  for (TensorView& view : views) {
    allowance.spend(view.elements * sizeof(float));
    groups[view.storage.key].push_back(std::move(view));
  }
  return groups;
}

// Empty, or with a closing slash.
std::string find_folder(const ZipArchive& archive) {
  std::vector<std::string> folders;
  for (const std::string& name : archive.names()) {
    if (("/" + name).ends_with("/data.pkl")) folders.push_back(name.substr(0, name.rfind('/') + 1));
  }
  if (folders.size() != 1) {
    throw Unusable(fmt::format("it is a zip archive with {} members named data.pkl instead of one",
                               folders.size()),
                   "if it has a weight file inside, unpack it and give that");
  }
  return folders[0];
}

TensorFile parse_zipped(std::string_view content) {
  const ZipArchive archive(content);
  const std::string folder = find_folder(archive);
  Allowance allowance(content.size(), "unpacked members");
  const auto unpack = [&](const std::string& name) {
    allowance.spend(archive.unpacked_size(folder + name));
    return archive.read(folder + name);
  };
  if (archive.contains(folder + "constants.pkl")) {
    throw Unusable("it is a TorchScript program",
                   "in the PyTorch that wrote it, save its weights with "
                   "torch.save(torch.jit.load(FILE).state_dict(), NEW_FILE)");
  }
  if (archive.contains(folder + "byteorder") && unpack("byteorder") != "little") {
    throw Unusable("it is not in little-endian byte order",
                   "load it in PyTorch on this machine and save it again");
  }

  const std::string program = unpack("data.pkl");
  std::string_view rest = program;
  const Pickle pickle(rest);
  const StateDict found = find_state_dict(pickle.root());
  TensorFile file{.choice = found.choice};
  for (const auto& [key, views] : views_by_storage(found.tensors, content.size())) {
    const std::string storage = unpack("data/" + std::string(key));
    for (const TensorView& view : views) copy_tensor(view, storage, file);
  }
  return file;
}

// Only the pickle knows the size of a storage's elements, and so where the next storage starts.
std::map<std::string_view, std::string_view> locate_storages(const Pickle& pickle,
                                                             std::string_view rest) {
  std::map<std::string_view, Storage> described;
  for (const PickleValue& value : pickle.values()) {
    if (!is_storage(value)) continue;
    const Storage storage = parse_storage(value);
    described.emplace(storage.key, storage);
  }
  const Pickle keys(rest);
  std::map<std::string_view, std::string_view> located;
  for (const PickleValue* key : keys.root().items) {
    const auto found = described.extract(key->text);
    if (!found) damaged("it lists a storage {} that nothing describes", quote(key->text));
    const Storage& storage = found.mapped();
    std::uint64_t elements = 0;
    if (rest.size() < sizeof(elements) + storage.bytes()) damaged("it is cut off inside its data");
    std::memcpy(&elements, rest.data(), sizeof(elements));
    if (elements != storage.elements) {
      damaged("storage {} has {} elements instead of {}", quote(storage.key), elements,
              storage.elements);
    }
    located[storage.key] = rest.substr(sizeof(elements), storage.bytes());
    rest.remove_prefix(sizeof(elements) + storage.bytes());
  }
  if (!described.empty()) damaged("storage {} is missing", quote(described.begin()->first));
  return located;
}

TensorFile parse_legacy(std::string_view content) {
  // From protocol 4 on, a frame's header comes before the number.
  if (content.substr(0, 32).find(kLegacyMagic) == std::string_view::npos) {
    throw Unusable("it is a Python pickle without the header that torch.save writes",
                   kSaveWeightsAlone);
  }
  std::string_view rest = content;
  const Pickle magic(rest);
  if (Pickle(rest).root().integer != kLegacyVersion) {
    damaged("its format version is not {}", kLegacyVersion);
  }
  // The facts about the machine do not matter: this layout is little-endian on all of them.
  const Pickle machine(rest);

  const Pickle pickle(rest);
  const StateDict found = find_state_dict(pickle.root());
  const auto groups = views_by_storage(found.tensors, content.size());
  const auto storages = locate_storages(pickle, rest);
  TensorFile file{.choice = found.choice};
  for (const auto& [key, views] : groups) {
    for (const TensorView& view : views) copy_tensor(view, storages.at(key), file);
  }
  return file;
}

}  // namespace

TensorFile parse_pytorch_checkpoint(std::string_view content) {
  return starts_as_zip(content) ? parse_zipped(content) : parse_legacy(content);
}

}  // namespace flatout::inline formats
