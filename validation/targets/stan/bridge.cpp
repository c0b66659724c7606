// What model.py calls. Arrays have a row for each point, in Stan's own order.

#include "header.hpp"

#include <stan/io/empty_var_context.hpp>
#include <stan/io/json/json_data.hpp>
#include <stan/services/sample/hmc_nuts_diag_e_adapt.hpp>

#define EXPORT extern "C" __attribute__((visibility("default")))

// The program defines this. All else goes through its base class, so this file is compiled once.
using Model = stan::model::model_base;
Model& new_model(stan::io::var_context& data, unsigned int seed, std::ostream* messages);

namespace {

using Row = Eigen::VectorXd;

thread_local std::string text;
thread_local long allowed_calls = LONG_MAX;

// Fills a row of `out` for each row of `in`. Where Stan rejects a point the row is `rejected`,
// and after any other error it is NaN.
template <typename Fill>
void each_row(long count, const double* in, long in_size, double* out, long out_size,
              double rejected, Fill fill) {
  stan::math::ChainableStack tape;
  text.clear();
  most_calls = allowed_calls;
  for (long i = 0; i < count; ++i, in += in_size, out += out_size) {
    calls = 0;
    Row given = Eigen::Map<const Row>(in, in_size);
    try {
      fill(given, out);
    } catch (const std::exception& error) {
      text = error.what();
      std::fill_n(out, out_size, dynamic_cast<const std::domain_error*>(&error) ? rejected : NAN);
    }
    while (!stan::math::empty_nested()) stan::math::recover_memory_nested();
    stan::math::recover_memory();
  }
  most_calls = LONG_MAX;
}

struct Recorder : stan::callbacks::writer {
  double* out;
  long size;
  void operator()(const std::vector<double>& draw) override {
    out = std::copy_n(draw.begin(), size, out);
  }
};

struct Errors : stan::callbacks::logger {
  void error(const std::string& line) override { text += line + "\n"; }
};

// Counts iterations, and ends the chain when it is told to.
struct Watch : stan::callbacks::interrupt {
  volatile long *done, *stop;
  void operator()() override {
    if (*stop) throw std::runtime_error("stopped");
    *done = *done + 1;
  }
};

}  // namespace

EXPORT const char* last_error() { return text.c_str(); }

// For the calls from this thread that fill rows.
EXPORT void allow_calls(long most) { allowed_calls = most; }

EXPORT Model* construct(const char* json) {
  try {
    stan::math::ChainableStack tape;
    std::istringstream stream(json);
    stan::json::json_data data(stream);
    return &new_model(data, 1, nullptr);
  } catch (const std::exception& error) {
    text = error.what();
    return nullptr;
  }
}

EXPORT void destroy(Model* model) { delete model; }

// A line of sizes for each variable. The last line names each unconstrained number.
EXPORT const char* layout(const Model* model) {
  std::vector<std::vector<size_t>> shapes;
  std::vector<std::string> names;
  model->get_dims(shapes);
  model->unconstrained_param_names(names, false, false);
  text.clear();
  for (const auto& shape : shapes) {
    for (size_t size : shape) text += std::to_string(size) + " ";
    text += "\n";
  }
  for (const auto& name : names) text += name + " ";
  return text.c_str();
}

// With `constants`, those that `~` drops are kept.
EXPORT void log_density(const Model* model, long count, const double* in, long in_size,
                        double* out, long out_size, long constants) {
  on_declared_scale = true;
  each_row(count, in, in_size, out, out_size, -INFINITY, [&](Row& values, double* row) {
    Row free;
    model->unconstrain_array(values, free, nullptr);
    // Only by their autodiff type does Stan tell the parameters from constants.
    Eigen::Matrix<stan::math::var, -1, 1> unknowns = free;
    *row = constants ? model->log_prob<false, true>(free, nullptr)
                     : model->log_prob<true, true>(unknowns, nullptr).val();
  });
  on_declared_scale = false;
}

// Of `log_density`, by reverse mode.
EXPORT void gradient(const Model* model, long count, const double* in, long in_size,
                     double* out, long out_size, long) {
  on_declared_scale = true;
  each_row(count, in, in_size, out, out_size, NAN, [&](Row& values, double* row) {
    Row free;
    model->unconstrain_array(values, free, nullptr);
    Eigen::Matrix<stan::math::var, -1, 1> unknowns = free, entries = values;
    next_entry = entries.data();
    stan::math::var total = model->log_prob<true, true>(unknowns, nullptr);
    total.grad();
    bool known = std::isfinite(total.val()) && next_entry == entries.data() + in_size;
    for (long i = 0; i < out_size; ++i) row[i] = known ? entries[i].adj() : NAN;
  });
  on_declared_scale = false, next_entry = nullptr;
}

// What the sampler follows: from unconstrained numbers to lp__, and then its gradient.
EXPORT void free_gradient(const Model* model, long count, const double* in, long in_size,
                          double* out, long out_size, long) {
  each_row(count, in, in_size, out, out_size, -INFINITY, [&](Row& free, double* row) {
    Eigen::Matrix<stan::math::var, -1, 1> unknowns = free;
    stan::math::var total = model->log_prob<true, true>(unknowns, nullptr);
    total.grad();
    row[0] = total.val();
    for (long i = 0; i < in_size; ++i) row[i + 1] = unknowns[i].adj();
  });
}

// The work of `log_density`: the steps on its tape, and the calls of the program's functions.
EXPORT void operations(const Model* model, long count, const double* in, long in_size,
                       double* out, long out_size, long) {
  each_row(count, in, in_size, out, out_size, 0, [&](Row& values, double* row) {
    Row free;
    model->unconstrain_array(values, free, nullptr);
    Eigen::Matrix<stan::math::var, -1, 1> unknowns = free;
    model->log_prob<true, true>(unknowns, nullptr);
    auto* tape = stan::math::ChainableStack::instance_;
    row[0] = tape->var_stack_.size() + tape->var_nochain_stack_.size(), row[1] = calls;
  });
}

// From unconstrained numbers to the parameters.
EXPORT void constrain(const Model* model, long count, const double* in, long in_size,
                      double* out, long out_size, long) {
  auto rng = stan::services::util::create_rng(1, 0);
  each_row(count, in, in_size, out, out_size, NAN, [&](Row& free, double* row) {
    Row values;
    model->write_array(rng, free, values, false, false, nullptr);
    std::copy_n(values.data(), out_size, row);
  });
}

// From the parameters to unconstrained numbers.
EXPORT void unconstrain(const Model* model, long count, const double* in, long in_size,
                        double* out, long out_size, long) {
  each_row(count, in, in_size, out, out_size, NAN, [&](Row& values, double* row) {
    Row free;
    model->unconstrain_array(values, free, nullptr);
    std::copy_n(free.data(), out_size, row);
  });
}

// From unconstrained numbers to the log Jacobian of each declared constraint.
EXPORT void log_jacobians(const Model* model, long count, const double* in, long in_size,
                          double* out, long out_size, long) {
  auto rng = stan::services::util::create_rng(1, 0);
  each_row(count, in, in_size, out, out_size, NAN, [&](Row& free, double* row) {
    // This throws where the constraints cannot be met, as when two bounds cross.
    Row values;
    model->write_array(rng, free, values, false, false, nullptr);
    std::fill_n(row, out_size, 0.0);
    next_jacobian = row;
    try {
      model->log_prob<false, true>(free, nullptr);
    } catch (const std::exception&) {
      // The parameters are read first, so what the program then rejects does not matter.
    }
    next_jacobian = nullptr;
  });
}

// From the parameters to those, the transformed parameters and, with `generated`, the rest.
EXPORT void transform(const Model* model, long count, const double* in, long in_size,
                      double* out, long out_size, long generated) {
  auto rng = stan::services::util::create_rng(1, 0);
  each_row(count, in, in_size, out, out_size, NAN, [&](Row& values, double* row) {
    Row free, all;
    model->unconstrain_array(values, free, nullptr);
    model->write_array(rng, free, all, true, generated, nullptr);
    std::copy_n(all.data(), out_size, row);
  });
}

// One chain of NUTS, with CmdStan's defaults. Returns 0 if all went well.
EXPORT int sample(Model* model, long seed, long chain, long tune, long draws, double accept,
                  long depth, double* out, long out_size, long* done, long* stop) {
  stan::math::ChainableStack tape;
  stan::io::empty_var_context no_start;
  stan::callbacks::writer ignored;
  Errors errors;
  Recorder recorder;
  Watch watch;
  recorder.out = out, recorder.size = out_size, watch.done = done, watch.stop = stop;
  text.clear();
  return stan::services::sample::hmc_nuts_diag_e_adapt(
      *model, no_start, seed, chain, /*radius*/ 2, tune, draws, /*thin*/ 1, /*save warm-up*/ false,
      /*refresh*/ 0, /*step*/ 1, /*jitter*/ 0, depth, accept, /*gamma*/ 0.05, /*kappa*/ 0.75,
      /*t0*/ 10, /*windows*/ 75, 50, 25, watch, errors, ignored, recorder, ignored);
}
