#include "formats/mnn/reading.h"

#include "base/check.h"
#include "base/limits.h"

namespace tercel::formats::mnn {

Reading::Reading(const File& read_file, Constants& its_constants) : file(read_file), constants(its_constants) {
  for (const Body& body : file.bodies()) {
    for (const schema::TensorDescription* about : *body.descriptions) descriptions_[{&body, about->index()}] = about;
  }
}

void Reading::throw_refusals() const {
  Refusals list;
  std::set<const schema::Op*> listed;
  for (const auto& [op, what] : refusals) {
    if (listed.insert(op).second) list.add(what);
  }
  list.throw_if_any();
}

const schema::TensorDescription* Reading::description(const Body& body, int32_t tensor) const {
  const auto found = descriptions_.find({&body, tensor});
  return found != descriptions_.end() ? found->second : nullptr;
}

void Reading::count_work(const schema::Op& op) {
  constexpr uint64_t kReadsPerOperator = 16;
  const uint64_t work = 1 + items(op.inputs()).size() + items(op.outputs()).size();
  if (seen_.insert(&op).second) allowance_ += kReadsPerOperator * work;
  if (work > allowance_) fail(ErrorKind::kLimitExceeded, "the calls between subgraphs add up to too large a graph");
  allowance_ -= work;
}

Reading::Descent::Descent(Reading& reading) : depth_(reading.depth_) {
  // A branch that goes on with the rest of its graph descends a second time.
  check_limit(Limit::kNesting, (depth_ + 1) / 2, "subgraphs call themselves, or are nested too deep");
  ++depth_;
}

}  // namespace tercel::formats::mnn
