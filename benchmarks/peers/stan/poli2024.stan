// The published gaze model, centred as in gaze_pymc.py.
data {
  int infants, A, B, C;
  array[A] int a_infant; vector[A] a_y, a_gain; matrix[A, 3] a_x;
  array[B] int b_infant; vector[B] b_y, b_predictability; matrix[B, 2] b_x;
  array[C] int c_infant, c_y; vector[C] c_gain; matrix[C, 2] c_x;
}
parameters {
  vector[4] mu;
  real mu_LA;
  vector[infants] LT0, LT1, SL0, SL1, z_;
  vector<lower=0>[infants] lambda0;
  real<lower=0> kappa, theta, eps_LT, eps_SL;
  vector[3] LT; vector[2] SL, LA;
}
transformed parameters {
  vector[infants] beta_LA = mu_LA + z_;
}
model {
  mu ~ std_normal(); mu_LA ~ std_normal(); z_ ~ std_normal();
  LT ~ std_normal(); SL ~ std_normal(); LA ~ std_normal();
  LT0 ~ normal(mu[1], 1); LT1 ~ normal(mu[2], 1); SL0 ~ normal(mu[3], 1); SL1 ~ normal(mu[4], 1);
  kappa ~ gamma(1, 1); theta ~ gamma(1, 1); lambda0 ~ gamma(kappa, theta);
  eps_LT ~ cauchy(0, 1); eps_SL ~ cauchy(0, 1);
  a_y ~ student_t(15, LT0[a_infant] + LT1[a_infant] .* a_gain + a_x * LT, eps_LT);
  b_y ~ student_t(15, SL0[b_infant] + SL1[b_infant] .* b_predictability + b_x * SL, eps_SL);
  c_y ~ poisson_log_glm(c_x, log(lambda0)[c_infant] + beta_LA[c_infant] .* c_gain, LA);
}
