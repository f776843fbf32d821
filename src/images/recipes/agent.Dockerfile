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

# A release that cannot start must fail here, where the last good image stays in use.
RUN HOME=/tmp/probe "/opt/agents/$NAME/bin/$COMMAND" --version && rm -rf /tmp/probe

# Project Dockerfiles and `docker exec` expect the user and the command where the bash sandy's images have them.
RUN ln -sf "/opt/agents/$NAME/bin/$COMMAND" /usr/local/bin/ \
  && { id claude >/dev/null 2>&1 || useradd --create-home --shell /bin/bash --uid 1001 --non-unique claude; }
