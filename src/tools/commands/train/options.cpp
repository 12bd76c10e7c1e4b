#include "tools/commands/train/options.h"
#include "tools/data/flag_values.h"
#include "train/model/loss.h"

namespace skerry {

void TrainOptions::set(const std::string& name, const std::string& text) {
  const std::map<std::string_view, bool*> switches = {
      {"reinit", &reinit}, {"new-head", &new_head}, {"resume", &resume}, {"overwrite", &overwrite}};
  if (switches.contains(name)) {
    require(text == "true" || text == "false", "--{} is true or false; got '{}'", name, text);
    *switches.at(name) = text == "true";
  } else if (name == "freeze" || name == "only") {
    append_names(name == "only" ? only : freeze, "--" + name, text);
  } else if (name == "loss") {
    loss = training::name_of(training::parse_loss(text));
  } else if (name == "class-axis") {
    class_axis = parse_class_axis(text);
  } else if (name == "loss-output") {
    loss_output = text;
  } else {
    training::Settings().set(name, text);
    settings[name] = text;
  }
}

}  // namespace skerry
