ARG BASE_IMAGE
FROM ${BASE_IMAGE}
# The JDK's installer links manual pages into a folder that a slim image lacks.
RUN mkdir -p /usr/share/man/man1 && /usr/local/lib/sandy/install-debian chromium default-jdk-headless maven
