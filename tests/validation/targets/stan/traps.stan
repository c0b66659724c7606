// Many small models in one, since a compile is slow. `has` says which are present.
data {
  array[12] int has;
  matrix[2, 3] centres;
  array[2] vector[3] weights;
  vector[2] floors;
  cov_matrix[2] scale;
}
parameters {
  array[has[1]] matrix[2, 3] grid;
  array[2 * has[2]] simplex[3] rows;
  vector<lower=floors[1 : 2 * has[3]], upper=(has[3] > 0 ? 7 : 8)>[2 * has[3]] boxed;
  array[has[4]] real<lower=0, upper=1> wide;
  array[has[4]] real<lower=0, upper=wide> narrow;
  array[has[5]] cov_matrix[2] spread;
  array[has[6] > 0] real log_rate;
  array[has[7]] real branching;
  array[has[8]] real<lower=-1e6, upper=1e6> tiny;
  ordered[2 * has[9]] pair;
  array[has[10]] real<offset=3, multiplier=2> shifted;
  array[has[11]] sum_to_zero_vector[3] contrasts;
  array[has[12]] corr_matrix[3] correlations;
}
transformed parameters {
  array[has[6] > 0] real rate = exp(log_rate);
  if (has[6] == 2) jacobian += log_rate[1];
}
model {
  print("This must not be shown.");
  for (each in grid) to_vector(each) ~ normal(to_vector(centres), 1);
  for (i in 1 : 2 * has[2]) rows[i] ~ dirichlet(weights[i]);
  for (each in spread) each ~ inv_wishart(7, scale);
  if (has[6] > 0) rate[1] ~ gamma(10, 3.5);
  if (has[6] == 3) target += log_rate[1];
  for (x in branching) {
    if (x > 0) x ~ normal(0, 1);
    else target += normal_lpdf(x | 0, 1);
  }
  for (x in tiny) x ~ normal(0.5, 0.01);
  to_vector(pair) ~ normal(0, 1);
  for (x in shifted) x ~ normal(1, 0.5);
  for (each in contrasts) target += -dot_self(each) / 2;
}
generated quantities {
  array[has[1]] matrix[3, 2] turned;
  for (i in 1 : has[1]) turned[i] = grid[i]';
}
