# Written by berth env export, format 1, from work. To build and start it:
#   docker build -t work - < Dockerfile
#   docker run --rm -it --gpus all --ipc=host -v "$PWD":/work -w /work work python train.py
FROM python:3.11.2
RUN python3 -m venv /opt/env
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV PATH="/usr/local/nvidia/bin:${PATH}" LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENV BERTH_ACTIVE_ENV="/opt/env"
ENV VIRTUAL_ENV="/opt/env"
ENV CUDA_HOME="/opt/env/lib/python3.11/site-packages/nvidia/cu13"
ENV CUDA_PATH="/opt/env/lib/python3.11/site-packages/nvidia/cu13"
ENV PYTHONNOUSERSITE="1"
ENV PATH="/opt/env/bin${PATH:+:$PATH}"
CMD ["python"]
