ARG PARENT=sandy-base
FROM ${PARENT}

COPY build-ca.pem install-agent /usr/local/lib/sandy/

ARG NAME
ARG PACKAGE
ARG VERSION
ARG COMMAND
ARG PROGRAM
ARG REGISTRY
RUN /usr/local/lib/sandy/with-build-ca /usr/local/lib/sandy/install-agent "/opt/agents/$NAME"
