#include "data/sources/idx.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/machine.h"
#include "data/sources/names.h"
#include "image/byte_order.h"

namespace flatout::inline data {
namespace {

namespace fs = std::filesystem;

constexpr std::uint8_t kUnsignedByteType = 0x08;
constexpr std::uint8_t kIntegerType = 0x0c;
// Deflate cannot compress by more than this, so a larger claim needs no reading to refute.
constexpr double kBestGzipRatio = 1032;

struct IdxArray {
  std::vector<std::int64_t> shape;
  std::size_t value_bytes = 1;
  Buffer values;
};

class IdxReader {
 public:
  IdxReader(const fs::path& path, const DataFiles& files)
      : path_(path), local_(files.local(path)), file_(gzopen(local_.path.c_str(), "rbe")) {
    if (!file_) {
      reject("cannot open {}: {}; check the path and its permissions", path.string(),
             std::generic_category().message(errno));
    }
    gzbuffer(file_.get(), 1U << 18U);
  }

  IdxArray read() {
    const std::array<std::uint8_t, 4> magic = read_word();
    if (magic[0] != 0 || magic[1] != 0 || magic[3] < 1 || magic[3] > 4 ||
        (magic[2] != kUnsignedByteType && magic[2] != kIntegerType)) {
      reject("{} is not an IDX file of bytes or integers; check that it is the right file",
             path_.string());
    }
    IdxArray array{.value_bytes = magic[2] == kIntegerType ? 4U : 1U};
    auto bytes = static_cast<double>(array.value_bytes);
    for (int axis = 0; axis < magic[3]; ++axis) {
      array.shape.push_back(big_endian(read_word(), 0, 4));
      bytes *= static_cast<double>(array.shape.back());
    }
    const double expansion = gzdirect(file_.get()) != 0 ? 1 : kBestGzipRatio;
    if (bytes > static_cast<double>(fs::file_size(local_.path)) * expansion) reject_size("shorter");
    if (bytes > 1e9 && bytes > static_cast<double>(machine_limits().memory_bytes)) {
      reject("{} holds more than fits in memory; store its images as files", path_.string());
    }
    const auto size = static_cast<std::size_t>(bytes);
    read_exactly(array.values.reset(size), size);
    if (gzgetc(file_.get()) != -1) reject_size("longer");
    check_stream();
    return array;
  }

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  [[noreturn]] void reject_size(std::string_view comparison) const {
    reject("{} is {} than its header says; download it again", path_.string(), comparison);
  }

  void check_stream() const {
    int code = Z_OK;
    const char* message = gzerror(file_.get(), &code);
    if (code == Z_BUF_ERROR) reject_size("shorter");
    if (code != Z_OK) reject("cannot read {}; download it again", message);
  }

  void read_exactly(std::uint8_t* out, std::size_t count) {
    if (gzfread(out, 1, count, file_.get()) == count) return;
    check_stream();
    reject_size("shorter");
  }

  std::array<std::uint8_t, 4> read_word() {
    std::array<std::uint8_t, 4> word{};
    read_exactly(word.data(), word.size());
    return word;
  }

  fs::path path_;
  LocalFile local_;
  std::unique_ptr<gzFile_s, Close> file_;
};

// What is left of a name when the spelling of its suffixes is taken away.
std::string plain_name(std::string_view name) {
  std::string plain = lower_case(name.ends_with(".gz") ? name.substr(0, name.size() - 3) : name);
  std::erase_if(plain, [](char letter) { return letter == '-' || letter == '.' || letter == '_'; });
  return plain;
}

fs::path find_labels(const fs::path& images, const DataFiles& files) {
  std::string wanted = plain_name(images.filename().native());
  wanted.resize(wanted.rfind("idx"));
  if (const std::size_t word = wanted.rfind("images"); word != std::string::npos) {
    wanted.replace(word, 6, "labels");
  }
  std::vector<fs::path> found;
  for (const std::string& name : files.names_in(images.parent_path())) {
    if (!is_hidden(name) && plain_name(name).starts_with(wanted + "idx1") &&
        files.is_file(images.parent_path() / name)) {
      found.push_back(images.parent_path() / name);
    }
  }
  if (found.empty()) {
    reject("{} has no labels beside it; add the file named like it with \"labels-idx1\"",
           images.string());
  }
  return std::ranges::min(found);
}

class IdxSource : public Source {
 public:
  IdxSource(const fs::path& path, const DataFiles& files)
      : path_(path), images_(IdxReader(path, files).read()) {
    constexpr std::int64_t kLongestSide = 8192;
    const std::vector<std::int64_t>& shape = images_.shape;
    const std::int64_t channels = shape.size() == 4 ? shape[3] : 1;
    if (shape.size() < 3 || images_.value_bytes != 1 || (channels != 1 && channels != 3) ||
        std::ranges::min(shape) < 1 || std::max(shape[1], shape[2]) > kLongestSide) {
      reject(
          "{} does not hold images; expected bytes of shape [count, height, width] or "
          "[count, height, width, 3], up to {} a side",
          path_, kLongestSide);
    }
    first_ = {images_.values.data(), static_cast<int>(shape[1]), static_cast<int>(shape[2]),
              static_cast<int>(channels)};
    const fs::path labels_path = find_labels(path, files);
    const IdxArray labels = IdxReader(labels_path, files).read();
    if (labels.shape != std::vector{shape[0]}) {
      reject("{} has {} images, but {} is not a list of as many labels; use the matching file",
             path_, shape[0], labels_path.string());
    }
    for (std::int64_t index = 0; index < shape[0]; ++index) {
      add_sample_of(std::to_string(static_cast<std::int32_t>(
          big_endian(labels.values.bytes(), index * labels.value_bytes, labels.value_bytes))));
    }
  }

  std::string name(std::int64_t index) const override { return fmt::format("{}#{}", path_, index); }
  Record read(std::int64_t index, Buffer& /*buffer*/) const override {
    Record record{.pixels = first_};
    record.pixels.data += index * first_.byte_count();
    return record;
  }
  bool is_in_memory() const override { return true; }
  bool is_decoded() const override { return true; }

 private:
  std::string path_;
  IdxArray images_;
  ImageView first_;
};

}  // namespace

bool is_idx_images_name(std::string_view name) {
  const std::string plain = plain_name(name);
  return plain.ends_with("idx3ubyte") || plain.ends_with("idx4ubyte") || plain.ends_with("idx3");
}

std::shared_ptr<const Source> open_idx(const std::string& images, const DataFiles& files) {
  return std::make_shared<IdxSource>(images, files);
}

}  // namespace flatout::inline data
