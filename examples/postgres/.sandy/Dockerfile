# A PostgreSQL that the agent can start for its tests: initdb -D /tmp/db && pg_ctl -D /tmp/db -o "-k /tmp" start
# It refuses to start as uid 0, which the agent is when root runs sandy, and under rootless Docker.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN /usr/local/lib/sandy/install-debian postgresql \
 && ln -s /usr/lib/postgresql/*/bin/initdb /usr/lib/postgresql/*/bin/pg_ctl /usr/local/bin/
