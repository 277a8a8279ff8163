// The rocks, as in rocks.py. Participants are sorted by condition, and exemplars by category.
data {
  int people, dims, conditions, items, categories, depth;
  real typical;
  array[conditions + 1] int starts;
  matrix[dims, dims - 1] basis;
  array[conditions] matrix[depth * categories * items, dims] squares;
  matrix[categories * items, people] counts;
}
parameters {
  real log_gamma_, mean_;
  real<lower=0> sensitivity_sd, attention_sd;
  simplex[dims] attention_mean;
  row_vector[people] product_;
  matrix[dims - 1, people] w_;
}
transformed parameters {
  real gamma = exp(log_gamma_);
  row_vector[people] c = exp(product_ - log_gamma_);
}
model {
  matrix[dims, people] w = diag_pre_multiply(attention_mean, exp(attention_sd * basis * w_));
  w = diag_post_multiply(w, square(c) ./ (rep_row_vector(1, dims) * w));
  [log_gamma_, sensitivity_sd, attention_sd] ~ std_normal();
  mean_ ~ normal(log(3 / typical) + log_gamma_, 1.25);
  product_ ~ normal(mean_, sensitivity_sd);
  to_vector(w_) ~ std_normal();
  for (k in 1:conditions) {
    int first = starts[k] + 1, last = starts[k + 1], cells = items * (last - starts[k]);
    matrix[categories, cells] answers = to_matrix(counts[:, first:last], categories, cells);
    matrix[depth, categories * cells] s
      = to_matrix(exp(-sqrt(squares[k] * w[:, first:last] + 1e-12)), depth, categories * cells);
    matrix[categories, cells] logits
      = to_matrix(gamma * log(rep_row_vector(1, depth) * s), categories, cells);
    row_vector[categories] ones = rep_row_vector(1, categories);
    target += sum(answers .* logits) - dot_product(ones * answers, log(ones * exp(logits)));
  }
}
