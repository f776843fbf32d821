# PyTorch on an NVIDIA card. Its wheels bring CUDA's libraries, and the engine brings the driver.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN /usr/local/lib/sandy/with-build-ca uv pip install --no-cache --system --break-system-packages torch numpy
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
