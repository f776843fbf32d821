# Adds one agent's folder to an image that holds others.
ARG PARENT=sandy-base
ARG AGENT_IMAGE=sandy-base
FROM ${AGENT_IMAGE} AS agent
FROM ${PARENT}
COPY --from=agent /opt/agents /opt/agents
RUN ln -sf /opt/agents/*/bin/* /usr/local/bin/
