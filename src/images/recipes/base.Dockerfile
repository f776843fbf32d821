ARG PARENT=node:24-trixie-slim
FROM ${PARENT}

# The certificates are public. They serve builds only: a sandbox gets the current ones as a mount.
COPY build-ca.pem with-build-ca /usr/local/lib/sandy/

RUN /usr/local/lib/sandy/with-build-ca sh -c 'apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    bsdutils ca-certificates curl gh git less ncurses-term openssh-client procps python3 tmux' \
 && rm -rf /var/lib/apt/lists/*

ENV LANG=C.UTF-8
