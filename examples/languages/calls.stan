// Calls in each of N hours, with a Gamma prior on their rate.
data {
  int<lower=0> N;
  array[N] int<lower=0> y;
  real<lower=0> a, b;
}
parameters {
  real<lower=0> rate;
}
model {
  rate ~ gamma(a, b);
  y ~ poisson(rate);
}
