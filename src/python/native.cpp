// flatout._native: the library's calls, without the GIL. python/flatout gives them their shape.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "flatout/fields.h"
#include "flatout/flatout.h"
#include "flatout/text.h"
#include "python/options.h"

namespace flatout::python {
namespace {

// File names are arbitrary bytes, which Python spells with surrogates.
nb::object text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

// Hands messages to the "flatout" logger, and lets Python's signal handlers run.
class Listener final : public Observer {
 public:
  // What a handler raises ends the call at once, or else at its next safe point.
  explicit Listener(bool at_once = true) : at_once_(at_once) {}

  void note(const std::string& message) override { log("info", message); }
  void warning(const std::string& message) override { log("warning", message); }
  // A download has nothing to save, and may be waiting for minutes.
  void progress(const Progress& progress) override {
    if (stop_requested() && progress.unit == "B") raise_what_came();
  }

  bool stop_requested() override {
    const nb::gil_scoped_acquire gil;
    if (!raised_ && PyErr_CheckSignals() != 0) keep(nb::python_error());
    return raised_ != nullptr;
  }

  void raise_what_came() const {
    if (raised_) std::rethrow_exception(raised_);
  }

 private:
  void keep(nb::python_error error) {
    if (at_once_) throw std::move(error);
    raised_ = std::make_exception_ptr(std::move(error));
  }

  void log(const char* level, const std::string& message) {
    const nb::gil_scoped_acquire gil;
    try {
      nb::module_::import_("logging").attr("getLogger")("flatout").attr(level)("%s",
                                                                               printable(message));
    } catch (nb::python_error& error) {
      keep(std::move(error));
    }
  }

  bool at_once_;
  std::exception_ptr raised_;
};

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

nb::list names_of(const std::vector<ClassLabel>& classes) {
  nb::list names;
  for (const ClassLabel& label : classes) names.append(text(label.name));
  return names;
}

nb::list pairs_of(const std::vector<SkippedFile>& skipped) {
  nb::list pairs;
  for (const SkippedFile& file : skipped)
    pairs.append(nb::make_tuple(text(file.path), text(file.reason)));
  return pairs;
}

nb::object fields_of(const std::optional<Score>& score) {
  if (!score) return nb::none();
  nb::list never_predicted;
  for (const std::string& name : score->never_predicted) never_predicted.append(text(name));
  const auto figure = [&](double value) {
    return score->multi_label ? std::optional(value) : std::nullopt;
  };
  const MultiLabelScore labels = score->multi_label.value_or(MultiLabelScore());
  return nb::make_tuple(text(score->images), score->samples, score->top1,
                        nb::make_tuple(score->low, score->high), score->balanced, never_predicted,
                        score->seen_in_training, score->training_accuracy, figure(labels.map),
                        figure(labels.micro_f1));
}

nb::tuple run_training(const nb::dict& given) {
  Keywords keywords(given);
  std::string config;
  std::string resume;
  keywords("config", config);
  keywords("resume", resume);
  TrainOptions options = !resume.empty()   ? options_to_resume(resume)
                         : !config.empty() ? read_train_config(config)
                                           : TrainOptions();
  for_each_field(options, keywords);
  keywords("force", options.force);
  keywords.finish();
  Listener listener(false);
  TrainResult run;
  try {
    run = without_gil([&] { return train(options, listener); });
  } catch (...) {
    listener.raise_what_came();
    throw;
  }
  listener.raise_what_came();
  return nb::make_tuple(text(run.run_dir), text(run.model), names_of(run.classes), run.steps,
                        run.batch_size, run.images_per_second, run.val_top1, pairs_of(run.skipped),
                        fields_of(run.validation), fields_of(run.test),
                        fields_of(run.cross_validation));
}

class Model {
 public:
  explicit Model(const nb::dict& given) {
    InferenceOptions options;
    Keywords keywords(given);
    keywords("model", options.model);
    keywords("every", options.every);
    keywords("needs_head", options.needs_head);
    for_each_input_field(options, keywords);
    for_each_field(options.loading, keywords);
    for_each_field(options.compute, keywords);
    keywords.finish();
    without_gil([&] { predictor_.emplace(options, listener_); });
  }

  nb::list classes() const { return names_of(predictor_->classes()); }

  nb::tuple predict_files(const std::vector<std::filesystem::path>& paths, int top) {
    return converted(without_gil([&] {
      return predictor_->predict(std::vector<std::string>(paths.begin(), paths.end()), top);
    }));
  }

  // An array of one dimension is a file's bytes.
  using Array = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;
  nb::tuple predict_arrays(const std::vector<Array>& arrays, int top) {
    const std::vector<ImageData> images = images_of(arrays);
    return converted(without_gil([&] { return predictor_->predict(images, top); }));
  }

  nb::tuple embed_files(const std::vector<std::filesystem::path>& paths) {
    return converted(without_gil(
        [&] { return predictor_->embed(std::vector<std::string>(paths.begin(), paths.end())); }));
  }

  nb::tuple embed_arrays(const std::vector<Array>& arrays) {
    const std::vector<ImageData> images = images_of(arrays);
    return converted(without_gil([&] { return predictor_->embed(images); }));
  }

 private:
  static std::vector<ImageData> images_of(const std::vector<Array>& arrays) {
    std::vector<ImageData> images;
    for (const Array& array : arrays) {
      const auto extent = [&](std::size_t axis) {
        return axis < array.ndim() ? static_cast<int>(array.shape(axis)) : 1;
      };
      const std::span bytes(array.data(), array.size());
      images.push_back(array.ndim() == 1 ? ImageData{bytes}
                                         : ImageData{bytes, extent(0), extent(1), extent(2)});
    }
    return images;
  }

  static nb::tuple converted(Embeddings found) {
    auto* features = new std::vector<float>(std::move(found.features));
    const nb::capsule owner(
        features, [](void* held) noexcept { delete static_cast<std::vector<float>*>(held); });
    nb::list paths;
    for (const std::string& path : found.paths) paths.append(text(path));
    return nb::make_tuple(
        nb::ndarray<nb::numpy, float>(
            features->data(), {found.paths.size(), static_cast<std::size_t>(found.width)}, owner),
        paths);
  }

  static nb::list converted(const std::vector<Guess>& guesses) {
    nb::list list;
    for (const Guess& guess : guesses)
      list.append(nb::make_tuple(text(guess.label.name), guess.index, guess.probability));
    return list;
  }

  static nb::tuple converted(const Predictions& result) {
    nb::list predictions;
    for (const auto& [path, top, labels, stretch, unknown] : result.predictions) {
      predictions.append(nb::make_tuple(
          text(path), converted(top), labels ? nb::object(converted(*labels)) : nb::none(),
          stretch ? nb::object(nb::make_tuple(stretch->start, stretch->end)) : nb::none(),
          unknown.value_or(false)));
    }
    return nb::make_tuple(predictions, pairs_of(result.skipped));
  }

  Listener listener_;
  std::optional<Predictor> predictor_;
};

class Batches {
 public:
  explicit Batches(const nb::dict& given) {
    BatchLoaderOptions options;
    Keywords keywords(given);
    keywords("data", options.data);
    keywords("train", options.train);
    keywords("classes", options.classes);
    keywords("img_size", options.img_size);
    keywords("fit", options.fit);
    keywords("batch_size", options.batch_size);
    keywords("drop_last", options.drop_last);
    keywords("seed", options.seed);
    keywords("threads", options.threads);
    keywords("rank", options.rank);
    keywords("world_size", options.world_size);
    for_each_field(options.loading, keywords);
    for_each_field(options.augmentation, keywords);
    for_each_field(options.reading, keywords);
    keywords.finish();
    without_gil([&] { loader_.emplace(options, listener_); });
  }

  nb::list classes() const { return names_of(loader_->classes()); }
  std::int64_t length() const { return loader_->batches_per_epoch(); }
  void start_epoch(int epoch) {
    without_gil([&] { loader_->start_epoch(epoch); });
  }

  nb::object next() {
    std::optional<LoadedBatch> loaded = without_gil([&] { return loader_->next(); });
    if (!loaded) return nb::none();
    auto* batch = new LoadedBatch(std::move(*loaded));
    const nb::capsule owner(batch,
                            [](void* held) noexcept { delete static_cast<LoadedBatch*>(held); });
    const std::size_t rows = batch->labels.size();
    std::vector<std::size_t> shape{rows, static_cast<std::size_t>(batch->height),
                                   static_cast<std::size_t>(batch->width), 3};
    if (batch->frames > 1) shape.insert(shape.begin() + 1, batch->frames);
    const nb::ndarray<nb::numpy, std::uint8_t> pixels(batch->pixels.get(), shape.size(),
                                                      shape.data(), owner);
    if (batch->marks.empty())
      return nb::make_tuple(
          pixels, nb::ndarray<nb::numpy, std::int64_t>(batch->labels.data(), {rows}, owner));
    return nb::make_tuple(pixels,
                          nb::ndarray<nb::numpy, float>(batch->marks.data(),
                                                        {rows, batch->marks.size() / rows}, owner));
  }

  nb::tuple report() const {
    const LoaderReport found = loader_->report();
    return nb::make_tuple(found.images, found.seconds, found.seconds_waited, text(found.advice),
                          pairs_of(found.skipped));
  }

 private:
  Listener listener_;
  std::optional<BatchLoader> loader_;
};

void translate_errors(const std::exception_ptr& raised, void* input_error) {
  try {
    std::rethrow_exception(raised);
  } catch (const InputError& error) {
    PyErr_SetObject(static_cast<PyObject*>(input_error), text(error.what()).ptr());
  }
}

void define(nb::module_& module) {
  PyObject* input_error = PyErr_NewException("flatout.InputError", PyExc_ValueError, nullptr);
  module.attr("InputError") = nb::handle(input_error);
  nb::register_exception_translator(translate_errors, input_error);
  module.attr("version") = FLATOUT_VERSION;
  module.def("train", run_training);
  nb::class_<Model>(module, "Model")
      .def(nb::init<const nb::dict&>())
      .def("classes", &Model::classes)
      .def("predict_files", &Model::predict_files)
      .def("predict_arrays", &Model::predict_arrays)
      .def("embed_files", &Model::embed_files)
      .def("embed_arrays", &Model::embed_arrays);
  nb::class_<Batches>(module, "Batches")
      .def(nb::init<const nb::dict&>())
      .def("classes", &Batches::classes)
      .def("length", &Batches::length)
      .def("start_epoch", &Batches::start_epoch)
      .def("next", &Batches::next)
      .def("report", &Batches::report);
}

}  // namespace
}  // namespace flatout::python

NB_MODULE(_native, module) {  // NOLINT
  // A loader that a daemon thread holds at exit is no leak.
  nanobind::set_leak_warnings(false);
  flatout::python::define(module);
}
