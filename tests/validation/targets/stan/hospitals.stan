data {
  int N;
  array[N] int operations, deaths;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[N] b;
}
model {
  mu ~ normal(0, 1000);
  tau ~ gamma(0.001, 0.001);
  b ~ normal(mu, inv_sqrt(tau));
  deaths ~ binomial_logit(operations, b);
}
