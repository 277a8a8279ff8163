// The GCM by person. With its two groups summed out, two-groups is the same.
data {
  int people, items;
  array[items, people] int y, n;
  matrix[items, items] d1, d2;
  vector[items] first;
}
transformed data {
  matrix[items * items, 2] gaps = append_col(to_vector(d1), to_vector(d2));
  array[items * people] int ys = to_array_1d(y), ns = to_array_1d(n);
}
parameters {
  row_vector<lower=0, upper=5>[people] c;
  row_vector<lower=0, upper=1>[people] w;
}
model {
  matrix[items, items * people] s = to_matrix(exp(gaps * append_row(-c .* w, c .* (w - 1))), items, items * people);
  row_vector[items * people] chance = (first' * s) ./ (rep_row_vector(1, items) * s);
  ys ~ binomial(ns, to_vector(to_matrix(chance, items, people)'));
}
