#include "pipeline/engine/exactly_once.h"

#include "formats/text.h"
#include "pipeline/stream/query_source.h"

namespace lagline {

void connect_exactly_once(const OutputHandle& handle, std::span<const Topology::Input> inputs,
                          const ComponentRegistry& components) {
  auto* output = dynamic_cast<TransactionalOutput*>(&handle.output());
  if (output == nullptr || output->transactional_stream() == nullptr) return;
  const auto input = std::ranges::find_if(inputs, [&](const Topology::Input& each) {
    const auto leads_here = [&](const std::string& tag) {
      return each.router->destination_of(tag) == &handle.reporter();
    };
    return dynamic_cast<QuerySource*>(each.source) != nullptr && std::ranges::any_of(each.source->tags(), leads_here);
  });
  if (input == inputs.end()) fail("exactly_once needs a <match> that takes the rows of a stream_sql source directly");
  const std::string source = printable(input->reporter->id());
  for (const TaskStats* other : std::ranges::find(components.routes, &handle.reporter(), &Route::output)->sources) {
    if (other == input->stats) continue;
    fail("exactly_once takes only the rows of {0}, but records of {1} may come here too; give {0} a @label of its own",
         source, printable(other->reporter.id()));
  }
  if (input->is_ordered) fail("exactly_once cannot hold, since the rows of {} may reach a filter that joins", source);
  output->write_for(dynamic_cast<QuerySource&>(*input->source).write_in_transactions(*output->transactional_stream()));
}

}  // namespace lagline
