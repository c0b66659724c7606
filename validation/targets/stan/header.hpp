// What each program is compiled against: Stan's library, and what compiler.py's changes call.

#include <stan/model/model_header.hpp>

// While this is set, the Jacobians of declared constraints are left out. Stan's own switch would
// also leave out what the program adds with `jacobian +=`, which its sampler does see.
inline thread_local bool on_declared_scale = false;
// While this is set, each declared constraint in turn adds its Jacobian to the next number here.
inline thread_local double* next_jacobian = nullptr;
// The calls of the program's own functions at this point, and the most that it may take. Far from
// the posterior, a differential equation can keep its solver busy for hours.
inline thread_local long calls = 0, most_calls = LONG_MAX;

inline void count_call() {
  if (++calls > most_calls) throw std::runtime_error("the program takes too many steps here");
}

template <typename T>
T& unless_on_declared_scale(T& total, T&& discarded = T(0)) {
  if constexpr (std::is_same_v<T, double>) {
    if (next_jacobian) return *next_jacobian++;
  }
  return on_declared_scale ? discarded : total;
}

// While this is set, each parameter in turn takes its entries from here, in place of those that its
// constraint made. They are leaves of the tape, so their adjoints are on the declared scale, and
// no rounding in one parameter's constraint reaches another.
inline thread_local const stan::math::var* next_entry = nullptr;

// Returns the number of entries. The first index moves fastest, also through arrays.
template <typename T>
long overwrite(T& value, const stan::math::var* from, long stride) {
  if constexpr (stan::is_var<T>::value) {
    value = *from;
    return 1;
  } else {
    long size = value.size(), count = 0;
    for (long i = 0; i < size; ++i) {
      count += overwrite(value.data()[i], from + i * stride, stride * size);
    }
    return count;
  }
}

template <typename T, typename Scalar = stan::scalar_type_t<T>>
auto as_declared(T&& read) {
  stan::math::promote_scalar_t<Scalar, std::decay_t<T>> value = std::forward<T>(read);
  if constexpr (stan::is_var<Scalar>::value) {
    if (next_entry) next_entry += overwrite(value, next_entry, 1);
  }
  return value;
}
