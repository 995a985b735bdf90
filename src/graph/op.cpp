#include "graph/op.h"

#include "base/error.h"

namespace flatout::inline graph {

const TensorType& Operands::operator[](int position) const {
  if (!has(position)) reject("input {} is missing", position);
  return *types_[position];
}

const TensorType& Operands::of_rank(int position, std::size_t rank, std::string_view role) const {
  const TensorType& found = (*this)[position];
  if (found.shape.size() != rank) {
    reject("{} {} has {} dimensions, but needs {}", role, to_string(found.shape),
           found.shape.size(), rank);
  }
  return found;
}

void Operands::expect(int position, const TensorType& wanted, std::string_view role) const {
  const TensorType& found = (*this)[position];
  if (found != wanted) {
    reject("{} is {}, but must be {}", role, to_string(found), to_string(wanted));
  }
}

void Operands::expect_if_present(int position, const TensorType& wanted,
                                 std::string_view role) const {
  if (has(position)) expect(position, wanted, role);
}

void Op::differentiate(Derivation& /*derivation*/) const {
  fail("{} has no gradient rule", name());
}

}  // namespace flatout::inline graph
