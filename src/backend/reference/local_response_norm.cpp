#include "ops/local_response_norm.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

// Calls visit(index) for the elements that enter the sum of element `centre`.
template <class Visit>
void for_each_neighbour(const LocalResponse& response, const Rows& rows, std::int64_t centre,
                        const Visit& visit) {
  const std::int64_t first = centre - centre % rows.channels;
  const std::int64_t last = std::min(first + rows.channels - 1, centre + response.above());
  for (std::int64_t i = std::max(first, centre - response.below()); i <= last; ++i) visit(i);
}

double base_at(const LocalResponse& response, const Rows& rows, const float* x,
               std::int64_t centre) {
  double squares = 0;
  for_each_neighbour(response, rows, centre,
                     [&](std::int64_t i) { squares += double{x[i]} * x[i]; });
  return response.k + squares * response.alpha / response.size;
}

void local_response_norm(const LocalResponseNorm& op, const Call& call) {
  const Rows rows(call.outputs[0], call);
  const float* x = call.args.in(0);
  for (std::int64_t i = 0; i < rows.elements(); ++i) {
    call.args.out(0)[i] =
        static_cast<float>(x[i] * std::pow(base_at(op.response, rows, x, i), -op.response.beta));
  }
}

void local_response_norm_grad(const LocalResponseNormGrad& op, const Call& call) {
  const LocalResponse& response = op.response;
  const Rows rows(call.outputs[0], call);
  const float* x = call.args.in(LocalResponseNormGrad::kX);
  const float* dy = call.args.in(LocalResponseNormGrad::kDy);
  std::vector<double> dx(rows.elements());
  for (std::int64_t centre = 0; centre < rows.elements(); ++centre) {
    const double base = base_at(response, rows, x, centre);
    const double direct = dy[centre] * std::pow(base, -response.beta);
    const double dbase = -response.beta * direct * x[centre] / base;
    dx[centre] += direct;
    for_each_neighbour(response, rows, centre, [&](std::int64_t i) {
      dx[i] += dbase * response.alpha / response.size * 2 * x[i];
    });
  }
  std::copy(dx.begin(), dx.end(), call.args.out(0));
}

}  // namespace

void add_local_response_norm_kernels(KernelTable& table) {
  add_plain_kernel(table, local_response_norm);
  add_plain_kernel(table, local_response_norm_grad);
}

}  // namespace flatout::reference
