data {
  int N;
  array[N] int failures;
  vector[N] time;
}
parameters {
  real<lower=0> alpha, beta;
  vector<lower=0>[N] theta;
}
model {
  alpha ~ exponential(1);
  beta ~ gamma(0.1, 1);
  theta ~ gamma(alpha, beta);
  failures ~ poisson(theta .* time);
}
