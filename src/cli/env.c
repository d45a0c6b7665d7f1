/* berth env */
#include "cli/command.h"

const struct command command_env = {
    .name = "env",
    .question = "give me a CUDA, cuDNN and framework that fit, without root",
    .description = "Makes and keeps Python environments whose framework, CUDA and cuDNN fit the driver and every GPU.",
    .examples = "  berth env create work torch torchvision\n"
                "  berth run --env work -- python train.py\n"
                "  berth env create --help                  # more about one command\n",
    .members = (const struct command *const[]){NULL},
};
