#pragma once

#include "backend/backend.h"
#include "backend/kernel_table.h"

namespace flatout::inline backend {

// What the back ends that compute in host memory have in common. Work is done as it is enqueued.
class HostBackend : public Backend {
 public:
  std::int64_t memory_bytes() const override;
  bool is_host() const override { return true; }
  NominalRates nominal_rates() const override;
  std::vector<Precision> precisions() const override;
  std::string use_precision(Precision precision) override;
  std::optional<std::string> why_unsupported(const Signature& node) const override;
  std::vector<std::type_index> op_types() const override { return kernels_.op_types(); }
  Kernel prepare(const Signature& node) override;
  std::unique_ptr<Executable> link(std::vector<Launch> launches) override;
  DeviceBuffer allocate(std::int64_t bytes) override;
  void lend(const DeviceBuffer& buffer, std::int64_t bytes) override;
  void upload(void* device, const void* host, std::int64_t bytes) override;
  void download(void* host, const void* device, std::int64_t bytes) override;
  void copy(void* device, const void* other, std::int64_t bytes) override;
  std::unique_ptr<Gauge> make_gauge(const void* device, std::int64_t bytes) override;
  void synchronize() override {}
  double time(const std::function<void()>& work) override;
  std::unique_ptr<Communicator> connect(Group& group) override;

 protected:
  // Starts with the kernels of ops too small to be worth tuning.
  HostBackend();
  KernelTable& kernels() { return kernels_; }

 private:
  virtual void convert(const void* from, DType from_type, void* to, DType to_type,
                       std::int64_t count);

  KernelTable kernels_;
};

}  // namespace flatout::inline backend
