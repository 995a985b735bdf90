// Usage: classify DATA IMAGES
// Trains a small network on DATA, and then classifies a file or a folder.

#include <flatout/flatout.h>

#include <iostream>

namespace {

class Printer final : public flatout::Observer {
 public:
  void note(const std::string& message) override { std::cerr << message << '\n'; }
  void warning(const std::string& message) override { note("warning: " + message); }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: classify DATA IMAGES\n";
    return 2;
  }
  try {
    Printer printer;
    const flatout::TrainResult run =
        flatout::train({.data = argv[1], .model = "mlp", .epochs = 1}, printer);
    flatout::Predictor predictor({.model = run.model}, printer);
    const std::vector<std::string> paths{argv[2]};
    for (const flatout::Prediction& one : predictor.predict(paths, 1).predictions)
      std::cout << one.path << ": " << one.top[0].label.name << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
