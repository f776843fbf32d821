ARG PARENT=node:24-trixie-slim
FROM ${PARENT}

# The certificates are public. They serve builds only: a sandbox gets the current ones as a mount.
COPY build-ca.pem with-build-ca install-debian /usr/local/lib/sandy/

RUN /usr/local/lib/sandy/install-debian bsdutils ca-certificates curl gh git git-lfs jq less ncurses-term \
    openssh-client procps python3 ripgrep socat tmux unzip

ENV LANG=C.UTF-8
