// The default gaze model, centred as in default_gaze.py.
data {
  int infants, A, B, C;
  array[A] int a_infant; vector[A] a_y, a_gain; matrix[A, 3] a_x;
  array[B] int b_infant; vector[B] b_y, b_predictability; matrix[B, 2] b_x;
  array[C] int c_infant, c_y; vector[C] c_gain; matrix[C, 2] c_x;
  vector[infants] side;
  real zero;
}
transformed data {
  array[sum(c_y)] int away;
  array[C - sum(c_y)] int stayed;
  {
    array[C] int order = sort_indices_asc(c_y);
    stayed = order[:C - sum(c_y)];
    away = order[C - sum(c_y) + 1:];
  }
}
parameters {
  vector[6] mu;
  vector<lower=0>[6] tau;
  vector[3] shift;
  vector[infants] looking_, speed_, learning_performance, z1_, z2_, z3_;
  real<lower=0> looking_time_noise, latency_noise;
  vector[3] LT; vector[2] SL, LA;
}
transformed parameters {
  vector[infants] looking_time_intercept = looking_ - shift[1] * side;
  vector[infants] processing_speed = speed_ - shift[2] * side;
  vector[infants] curiosity = mu[4] + tau[4] * z1_;
  vector[infants] look_away_gain = mu[5] + tau[5] * z2_;
  vector[infants] sustained_attention = mu[6] + tau[6] * z3_;
}
model {
  mu[:5] ~ std_normal(); mu[6] ~ normal(3, 1.5); tau ~ std_normal(); shift ~ normal(0, sqrt(0.5));
  LT ~ std_normal(); SL ~ std_normal(); LA ~ std_normal();
  z1_ ~ std_normal(); z2_ ~ std_normal(); z3_ ~ std_normal();
  looking_ ~ normal(mu[1] + shift[1] * side, tau[1]);
  speed_ ~ normal(mu[2] + shift[2] * side, tau[2]);
  learning_performance ~ normal(mu[3], tau[3]);
  looking_time_noise ~ cauchy(0, 1); latency_noise ~ cauchy(0, 1);

  vector[A] middle = looking_[a_infant] + curiosity[a_infant] .* a_gain + a_x * LT;
  a_y ~ student_t(15, middle, looking_time_noise);
  // The closed form of the CDF for odd degrees, far cheaper than student_t_lccdf.
  vector[A] t = (middle - zero) / (looking_time_noise * sqrt(15));
  vector[A] c = inv(1 + square(t));
  vector[A] series = 1 + c * (12.0 / 13);
  for (k in 1:5) series = 1 + c .* series * (2.0 * (6 - k) / (2 * (6 - k) + 1));
  target += -sum(log(0.5 + (atan(t) + t .* c .* series) / pi()));

  b_y ~ student_t(15, b_x * SL - speed_[b_infant] - learning_performance[b_infant] .* b_predictability, latency_noise);
  vector[C] rate = exp(look_away_gain[c_infant] .* c_gain - (sustained_attention + shift[3] * side)[c_infant] + c_x * LA);
  target += sum(log1m_exp(-rate[away])) - sum(rate[stayed]);
}
