#include "tercel/draw.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "api/diagnostics.h"
#include "api/model_impl.h"
#include "files/output_file.h"
#include "files/process.h"
#include "tools/dot.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* const parent = std::getenv("TMPDIR");
    const fs::path place = fs::absolute(parent != nullptr && *parent != '\0' ? parent : "/tmp");
    std::string name = place / "tercel-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      fail(ErrorKind::kInvalidInput, "can't make a folder in ", printable(place.string()), ": ",
           std::generic_category().message(errno));
    }
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string file(const char* name) const { return path_ / name; }

 private:
  fs::path path_;
};

std::string svg_of(const std::string& dot) {
  const std::string program = files::find_program("dot");
  if (program.empty()) {
    unsupported(
        "an SVG needs Graphviz, but its program dot is not on PATH. Install it (on Debian, apt-get install "
        "graphviz), or write a .dot file");
  }
  const TemporaryFolder folder;
  const std::string source = folder.file("graph.dot");
  const std::string result = folder.file("graph.svg");
  files::write_file(source, dot);
  if (!files::run_program({program, "-Tsvg", "-o", result, source}, files::Output::kDiscarded)) {
    unsupported(printable(program), " failed to draw the graph. To see why, write a .dot file and run it on that");
  }
  const Bytes svg = in_context(printable(program) + " left no picture", [&] { return Bytes::of_file(result); });
  return {reinterpret_cast<const char*>(svg.data.data()), svg.data.size()};
}

}  // namespace

void draw_graph(const fs::path& model, const fs::path& picture) {
  const std::string name = printable(picture.string());
  const bool is_svg = picture.extension() == ".svg";
  if (!is_svg && picture.extension() != ".dot") {
    fail(ErrorKind::kInvalidInput, name, ": expected the extension .svg or .dot");
  }
  std::error_code ignored;
  if (fs::equivalent(model, picture, ignored)) fail(ErrorKind::kInvalidInput, name, ": this is the model's own file");
  const Model loaded = Model::load(model);
  files::write_file(picture, guarded(name, [&] {
                      const std::string dot = tools::dot_text(model_file(loaded).main.graph);
                      return is_svg ? svg_of(dot) : dot;
                    }));
}

}  // namespace tercel
