/* Polynomials, with the lowest coefficient first. Written by scripts/fit-cpu-functions. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_COEFFICIENTS_H
#define BERTH_RUNTIME_CPU_VECTOR_COEFFICIENTS_H

#define ERF_SPLIT 0.875F

/* exp(x) = 1 + x + x^2 p(x) */
static const float exp_terms[] = {4.99999970e-1F, 1.66665435e-1F, 4.16675061e-2F, 8.36655591e-3F, 1.38642872e-3F};
/* log(1 + x) = x + x^2 p(x) */
static const float log_terms[] = {-4.99999881e-1F, 3.33333254e-1F,  -2.50016034e-1F, 2.00019851e-1F, -1.66086167e-1F,
                                  1.41816273e-1F,  -1.32468551e-1F, 1.29059196e-1F,  -7.61271939e-2F};
/* erf(x) = x + x p(x^2) */
static const float erf_near_terms[] = {1.28379151e-1F,  -3.76125336e-1F, 1.12823308e-1F,
                                       -2.67877374e-2F, 5.02731744e-3F,  -6.18018385e-4F};
/* erf(x) = 1 - exp(-x + x p(x)) */
static const float erf_far_terms[] = {-1.28522590e-1F, -6.35690808e-1F, -1.05297677e-1F,
                                      2.29126979e-2F,  -3.22197797e-3F, 2.14829837e-4F};
/* sin(x) = x p(x^2) */
static const double wide_sin_terms[] = {9.9999999997870992e-1,  -1.6666666608511860e-1, 8.3333307092823151e-3,
                                        -1.9840831418030456e-4, 2.7523900103936010e-6,  -2.3867100012853394e-8};
/* 2^x = 1 + x p(x) */
static const double wide_exp2_terms[] = {6.9314718070464398e-1, 2.4022651066691106e-1, 5.5504103656763205e-2,
                                         9.6180381171079941e-3, 1.3333935285546250e-3, 1.5466760320276710e-4,
                                         1.5196107389054878e-5};
/* log2((1 + x) / (1 - x)) = x p(x^2) */
static const double wide_log2_terms[] = {2.8853900817902729e+0, 9.6179667310520378e-1, 5.7708363086065184e-1,
                                         4.1166991456579055e-1, 3.4078299441640980e-1};

#endif
