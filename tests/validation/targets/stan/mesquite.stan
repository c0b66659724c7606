data {
  int N, K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  target += normal_lpdf(y | X * beta, sigma);
}
