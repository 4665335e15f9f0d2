#include "vision.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "custom.h"
#include "gil.h"
#include "vision/classifier.h"
#include "vision/detector.h"

namespace tercel::python {
namespace {

using Pixels = nb::ndarray<const uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_image(nb::module_& module) {
  using vision::Image;
  nb::class_<Image>(module, "_Image")
      .def_static("load",
                  [](const nb::bytes& path, int64_t max_pixels) {
                    const std::string name = to_string(path);
                    const ReleasedGil released;
                    return vision::load_image(name, max_pixels);
                  })
      .def_static("decode",
                  [](const nb::bytes& file, int64_t max_pixels) {
                    const std::span bytes(static_cast<const std::byte*>(file.data()), file.size());
                    const ReleasedGil released;
                    return vision::decode_image(bytes, max_pixels);
                  })
      .def_static("of", [](const Pixels& pixels, int64_t max_pixels) {
        const vision::Size size{static_cast<int64_t>(pixels.shape(1)), static_cast<int64_t>(pixels.shape(0))};
        vision::check_size(size, max_pixels);
        Image image(size);
        std::copy_n(pixels.data(), pixels.size(), image.at(0, 0));
        return image;
      });
}

void bind_image_options(nb::module_& module) {
  module.attr("_MAX_PIXELS") = ImageOptions().max_pixels;
  nb::class_<ImageOptions>(module, "_ImageOptions")
      .def("__init__", [](ImageOptions* self, std::vector<float> mean, std::vector<float> deviation, bool bgr,
                          const std::vector<int64_t>& size, int64_t max_pixels) {
        new (self) ImageOptions{std::move(mean), std::move(deviation), bgr, std::nullopt, max_pixels};
        if (size.size() == 2) self->size = {size[0], size[1]};
      });
}

nb::object to_tuple(const vision::Classification& found) {
  return nb::make_tuple(to_str(found.label), found.class_index, found.score);
}

nb::object to_tuple(const vision::Detection& found) {
  const auto [left, top, right, bottom] = found.box;
  return nb::make_tuple(to_str(found.label), found.class_index, found.score, nb::make_tuple(left, top, right, bottom));
}

template <class Base>
struct WithFunctions : Base {
  using Base::Base;
  nb::object functions;  // The model's custom operators.
};

template <class Task>
void construct(Task* self, const PythonModel& model, const nb::bytes& label_file, std::vector<std::string> labels,
               const ImageOptions& image, int threads) {
  const vision::Options options{.image = image,
                                .label_file = to_string(label_file),
                                .labels = std::move(labels),
                                .session = {.threads = threads}};
  {
    const ReleasedGil released;
    new (self) Task(model, options);
  }
  self->functions = model.functions;
}

template <class Task>
nb::list call(Task& task, const vision::Image& image, size_t top, float threshold) {
  const auto results = [&] {
    const ReleasedGil released;
    return task(image, top, threshold);
  }();
  nb::list list;
  for (const auto& found : results) list.append(to_tuple(found));
  return list;
}

template <class Task>
void bind_task(nb::module_& module, const char* name) {
  nb::class_<Task>(module, name, traversing_functions<Task>())
      .def("__init__", construct<Task>)
      .def("__call__", call<Task>)
      .def_prop_ro("notes", [](const Task& task) { return task.notes(); });
}

}  // namespace

void bind_vision(nb::module_& module) {
  bind_image(module);
  bind_image_options(module);
  bind_task<WithFunctions<vision::Classifier>>(module, "_Classifier");
  bind_task<WithFunctions<vision::Detector>>(module, "_Detector");
}

}  // namespace tercel::python
