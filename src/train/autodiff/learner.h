#pragma once

#include "train/autodiff/batch.h"
#include "train/autodiff/step_graph.h"

namespace skerry::training {

/// What a caller does with the tensors of a learner's state, an optimizer's included.
enum class Access {
  describe,  ///< Looks only at their names and shapes
  read,      ///< They get a copy of what a device holds, which stays there
  write,     ///< They come back from a device, and the next run takes them there again
};

/// Runs a model forward and backward, with one compiled step graph for each set of input shapes.
/// One thread may use it at a time.
class Learner {
 public:
  /// `model` is in training mode, and its output 0 is a scalar float32 loss. `parameters` name
  /// some of its state. All of its state is used in place, so whoever keeps a copy of the graph
  /// sees the present values there, and may write new ones. With a `device`, that holds only from
  /// a call of `parameters` or `model` until the next pass or update.
  Learner(Model model, const Strings& parameters, int threads,
          std::shared_ptr<const Backend> device = {});

  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;

  /// Gives the model's outputs, and leaves the gradients in `parameters()`. If `profile` is set,
  /// the steps are timed.
  Tensors differentiate(const Batch& batch, const Pass& pass, Profile* profile = nullptr);
  Tensors differentiate(std::span<const Tensor> inputs, const Pass& pass,
                        Profile* profile = nullptr) {
    return differentiate(Batch{{inputs.begin(), inputs.end()}}, pass, profile);
  }

  /// The steps that `differentiate` takes, timed.
  Profile profile(std::span<const Tensor> inputs);

  /// What `make_step_graph` gives for this model. Throws unless the model takes such inputs.
  Model step_graph(std::span<const Tensor> examples, bool is_weighted) const;

  std::span<const Parameter> parameters(Access access = Access::write) const;
  const Model& model(Access access = Access::write) const;

  /// For other engines that share its threads, its device and its state.
  const EngineOptions& engine_options() const { return options_; }

 private:
  void prepare(Access access) const;

  Model model_;
  EngineOptions options_;
  std::vector<Parameter> parameters_;
  bool has_accumulated_ = false;
  BatchEngines engines_;
};

}  // namespace skerry::training
