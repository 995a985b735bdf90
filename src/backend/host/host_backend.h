#pragma once

#include "backend/backend.h"
#include "backend/kernel_table.h"

namespace flatout {

// What the back ends that compute in host memory have in common. Work is done as it is enqueued.
class HostBackend : public Backend {
 public:
  std::int64_t memory_bytes() const override;
  std::optional<std::string> objection(const Signature& node) const override;
  Kernel prepare(const Signature& node) override;
  std::unique_ptr<Executable> link(std::vector<Launch> launches) override;
  Buffer allocate(std::int64_t bytes) override;
  void upload(void* device, const void* host, std::int64_t bytes) override;
  void download(void* host, const void* device, std::int64_t bytes) override;
  void synchronize() override {}

 protected:
  // Starts with the kernels of ops too small to be worth tuning.
  HostBackend();
  KernelTable& kernels() { return kernels_; }

 private:
  KernelTable kernels_;
};

}  // namespace flatout
