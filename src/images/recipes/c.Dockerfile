ARG PARENT=sandy-base
FROM ${PARENT}
RUN /usr/local/lib/sandy/install-debian build-essential cmake libssl-dev pkg-config
