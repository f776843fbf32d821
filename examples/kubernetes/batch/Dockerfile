# The image of the Job: sandy, git and kubectl. Put the tarball from `npm pack` beside this file first.
# The sandboxes' image has Node and git, and the nodes have it already, so give its name as SANDBOX_IMAGE.
ARG SANDBOX_IMAGE
ARG KUBECTL_IMAGE=registry.k8s.io/kubectl:v1.34.3
FROM ${KUBECTL_IMAGE} AS kubectl

FROM ${SANDBOX_IMAGE}
COPY --from=kubectl /bin/kubectl /usr/local/bin/
ADD sandy-*.tgz /opt/batch/
RUN mkdir /opt/batch/node_modules && mv /opt/batch/package /opt/batch/node_modules/sandy
COPY batch.mjs /opt/batch/
ENTRYPOINT ["node", "/opt/batch/batch.mjs"]
