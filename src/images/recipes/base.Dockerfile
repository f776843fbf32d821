ARG PARENT=docker.io/library/node:24-trixie-slim
FROM ${PARENT}

# The certificates are public. They serve builds only: a sandbox gets the current ones as a mount.
COPY build-ca.pem with-build-ca install-debian /usr/local/lib/sandy/

RUN /usr/local/lib/sandy/install-debian bsdutils ca-certificates curl gh git git-lfs jq less ncurses-term \
    openssh-client procps python3 ripgrep socat tmux unzip

COPY install-gh /usr/local/lib/sandy/
RUN /usr/local/lib/sandy/with-build-ca /usr/local/lib/sandy/install-gh \
 || echo "sandy: GitHub's own gh could not be installed, so this image has Debian's, whose 'pr view' and 'issue view' fail against GitHub. sandy --rebuild tries again."

ENV LANG=C.UTF-8
