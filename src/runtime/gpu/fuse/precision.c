/* Written by scripts/fit-gpu-functions. */
#include "runtime/gpu/fuse/precision.h"

const struct precision f32_precision = {
    .fraction_bits = 23,
    .bias = 127,
    .log_two = {0x1.62e4p-1, 0x1.7f7d1cp-20},
    .two_thirds = {0x1.555556p-1, -0x1.555556p-26},
    .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .exp = {6, {0x1p-1, 0x1.555556p-3, 0x1.5554ecp-5, 0x1.110fdep-7, 0x1.6d4952p-10, 0x1.a296ecp-13}},
    .log = {3, {0x1.999ap-2, 0x1.245274p-2, 0x1.dfa506p-3}},
    .sin = {3, {-0x1.555544p-3, 0x1.1106ccp-7, -0x1.991ec4p-13}},
    .cos = {4, {-0x1p-1, 0x1.55554ap-5, -0x1.6c0c1ap-10, 0x1.99e0e8p-16}},
    .tanh = {6, {-0x1.55554ap-2, 0x1.110de2p-3, -0x1.b98296p-5, 0x1.5f9decp-6, -0x1.f6c4p-8, 0x1.c99298p-10}},
    .erf = {7,
            {0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2cf2p-4, -0x1.b7f88cp-6, 0x1.54017p-8, -0x1.a3d7ecp-11,
             0x1.4916f2p-14}},
    .erf_tail = {6, {-0x1.d97fcp+0, -0x1.51c96ep+1, -0x1.afba8ep-1, -0x1.503664p-5, 0x1.283e82p-7, -0x1.2ecc4p-10}},
    .erf_end = 4,
};

const struct precision f64_precision = {
    .fraction_bits = 52,
    .bias = 1023,
    .log_two = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45},
    .two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55},
    .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
    .exp = {11,
            {0x1p-1, 0x1.5555555555559p-3, 0x1.5555555555558p-5, 0x1.111111110f5afp-7, 0x1.6c16c16c14eedp-10,
             0x1.a01a01b074ebdp-13, 0x1.a01a01ae1be92p-16, 0x1.71ddf692497c2p-19, 0x1.27e4ca44ea486p-22,
             0x1.af624f78b70cbp-26, 0x1.1f8f3d68ce31ap-29}},
    .log = {7,
            {0x1.9999999999b36p-2, 0x1.249249245718ep-2, 0x1.c71c722e7a9b3p-3, 0x1.745ce980e497ap-3,
             0x1.3b1efe6f9f536p-3, 0x1.0f7e2eb2817aap-3, 0x1.0e533973bafefp-3}},
    .sin = {6,
            {-0x1.5555555555547p-3, 0x1.111111110f58fp-7, -0x1.a01a019bb244dp-13, 0x1.71de352355274p-19,
             -0x1.ae5e22dfa54a7p-26, 0x1.5d7f20ab873f2p-33}},
    .cos = {7,
            {-0x1p-1, 0x1.555555555554ap-5, -0x1.6c16c16c14debp-10, 0x1.a01a019c57e51p-16, -0x1.27e4f7c86e385p-22,
             0x1.1ee9bee975928p-29, -0x1.8f970ec2db0efp-37}},
    .erf = {12,
            {0x1.06eba8214db68p-3, -0x1.812746b0379b2p-2, 0x1.ce2f21a0408cfp-4, -0x1.b82ce311edfd3p-6,
             0x1.565bccf7e097bp-8, -0x1.c02db0144c896p-11, 0x1.f9a2b74d41c63p-14, -0x1.f4ca1fcfb3304p-17,
             0x1.b97e3f4e3a5ecp-20, -0x1.5bfe588500a7cp-23, 0x1.d6e311c60f273p-27, -0x1.ab136970f52b5p-31}},
    .erf_tail = {17,
                 {-0x1.d97fbf27aa2a2p+0, -0x1.51c9b0006c1a4p+1, -0x1.afabc11a31337p-1, -0x1.5477f0919a5c6p-5,
                  0x1.48c9d223c8f52p-7, -0x1.033f37986399bp-9, 0x1.f1a781841ee53p-13, 0x1.b9f02ea6972b2p-16,
                  -0x1.c9cc289eb837bp-16, 0x1.48a265f5485c4p-17, -0x1.2ee270c14d93p-19, 0x1.3f865b91b682dp-22,
                  0x1.095ac4ec7c1a3p-27, -0x1.da45709146ca5p-27, 0x1.b6de2ff364b63p-29, -0x1.8e089b21ceceap-32,
                  0x1.31a059b1b4d9dp-36}},
    .erf_end = 6,
};

const uint64_t two_over_pi_words[] = {
    0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
    0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41,
    0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7,
    0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB,
};
