/* Polynomials, with the lowest coefficient first. scripts/cpu-coefficients writes this file. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_COEFFICIENTS_H
#define BERTH_RUNTIME_CPU_VECTOR_COEFFICIENTS_H

#define ERF_SPLIT 0.875F

/* clang-format off */
/* exp(x) = 1 + x + x^2 p(x), from -0.347 to 0.347, within 2^-26.1 */
static const float exp_terms[] = {
    4.99999970e-01F, 1.66665465e-01F, 4.16674353e-02F, 8.36627185e-03F,
    1.38706958e-03F,
};
/* log(1 + x) = x + x^2 p(x), from -0.293 to 0.414, within 2^-27.8 */
static const float log_terms[] = {
    -4.99999881e-01F, 3.33333254e-01F, -2.50016093e-01F, 2.00020134e-01F,
    -1.66084304e-01F, 1.41805962e-01F, -1.32475004e-01F, 1.29147291e-01F,
    -7.62317032e-02F,
};
/* erf(x) = x + x p(x^2), from 0 to 0.875, within 2^-26.1 */
static const float erf_near_terms[] = {
    1.28379151e-01F, -3.76125067e-01F, 1.12819605e-01F, -2.67720427e-02F,
    5.00137592e-03F, -6.03366003e-04F,
};
/* erf(x) = 1 - exp(-x + x p(x)), from 0.875 to 4, within 2^-30.0 */
static const float erf_far_terms[] = {
    -1.28627077e-01F, -6.35238826e-01F, -1.06091365e-01F, 2.36361418e-02F,
    -3.58268502e-03F, 3.08052870e-04F, -9.75326930e-06F,
};
/* sin(x) = x p(x^2), from 0 to 1.57, within 2^-35.4 */
static const double wide_sin_terms[] = {
    9.9999999997861910e-01, -1.6666666608256533e-01, 8.3333306997524607e-03, -1.9840830210709177e-04,
    2.7523838588106840e-06, -2.3866013756889604e-08,
};
/* 2^x = 1 + x p(x), from -0.5 to 0.5, within 2^-34.3 */
static const double wide_exp2_terms[] = {
    6.9314718070453307e-01, 2.4022651066562031e-01, 5.5504103659892438e-02, 9.6180381319543179e-03,
    1.3333935057057969e-03, 1.5466756345791934e-04, 1.5196156239212062e-05,
};
/* log2((1 + x) / (1 - x)) = x p(x^2), from 0 to 0.172, within 2^-43.5 */
static const double wide_log2_terms[] = {
    2.8853900817778495e+00, 9.6179669411379864e-01, 5.7707794226383058e-01, 4.1220926136144964e-01,
    3.1990536047038637e-01, 2.8290460381210475e-01,
};
/* clang-format on */

#endif
