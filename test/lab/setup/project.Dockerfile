ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN /usr/local/lib/sandy/install-debian chromium default-jdk-headless maven rustup
