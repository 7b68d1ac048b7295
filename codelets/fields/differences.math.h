// Finite differences of sixth order, for fields in the kernels and for coordinates on the host.

/// 60 times the derivative by the index, to sixth order, from the differences f(n) - f(-n) for n = 1, 2, 3.
ST_FN real first_difference(real first, real second, real third) {
  return (rounded_product(45.0, first) - rounded_product(9.0, second)) + third;
}

/// 180 times the second derivative by the index, from f(n) - 2 f(0) + f(-n) for n = 1, 2, 3. From
/// f(n, n) - f(-n, n) + f(-n, -n) - f(n, -n) it gives 720 times the mixed derivative.
ST_FN real second_difference(real first, real second, real third) {
  return (rounded_product(270.0, first) - rounded_product(27.0, second)) + (third + third);
}
