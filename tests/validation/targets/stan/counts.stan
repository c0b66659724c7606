data {
  int N;
  array[N] int y;
}
parameters {
  real<lower=0> rate;
}
model {
  rate ~ gamma(2, 0.5);
  y ~ poisson(rate);
}
generated quantities {
  int next = poisson_rng(rate);
  vector[N] log_lik;
  for (n in 1 : N) log_lik[n] = poisson_lpmf(y[n] | rate);
}
