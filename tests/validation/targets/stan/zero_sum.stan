data {
  array[3] int y;
}
parameters {
  sum_to_zero_vector[3] z;
}
model {
  // The density of a standard normal on the plane.
  target += -log(2 * pi()) - dot_self(z) / 2;
  target += poisson_log_lpmf(y | 1 + z);
}
