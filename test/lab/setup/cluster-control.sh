# The control plane, and the certificates of the cluster. It runs no kubelet, so it survives the stop of any node.

make_cluster_certificates() {
  local pki=$state/pki node
  mkdir -m 700 "$pki"
  new_certificate authority /CN=lab-cluster
  openssl ecparam -name prime256v1 -genkey -noout -out "$pki/service-accounts.key"
  issue_certificate api /CN=api "IP:$CONTROL_ADDRESS,IP:$API_SERVICE_ADDRESS,DNS:kubernetes.default.svc"
  issue_certificate admin /O=system:masters/CN=admin
  for node in "${NODES[@]}"; do
    issue_certificate "$node" "/O=system:nodes/CN=system:node:$node" "IP:$(node_address "$node")"
  done
}

new_certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 \
    -keyout "$pki/$1.key" -out "$pki/$1.crt" -subj "$2" "${@:3}" 2>/dev/null
}

# `issue_certificate NAME SUBJECT [ALTERNATIVE_NAMES]` also writes NAME.conf, a kubeconfig that needs no other file.
issue_certificate() {
  new_certificate "$1" "$2" -CA "$pki/authority.crt" -CAkey "$pki/authority.key" \
    -addext basicConstraints=CA:FALSE ${3:+-addext "subjectAltName=$3"}
  jq -n --arg server "https://$CONTROL_ADDRESS:6443" --rawfile authority "$pki/authority.crt" \
    --rawfile certificate "$pki/$1.crt" --rawfile key "$pki/$1.key" '{
      apiVersion: "v1", kind: "Config", "current-context": "lab",
      contexts: [{name: "lab", context: {cluster: "lab", user: "lab"}}],
      clusters: [{name: "lab", cluster: {server: $server, "certificate-authority-data": ($authority | @base64)}}],
      users: [{name: "lab", user: {"client-certificate-data": ($certificate | @base64), "client-key-data": ($key | @base64)}}]
    }' >"$pki/$1.conf"
}

api_is_ready() { admin get --raw /readyz --request-timeout 2s; }

start_control_plane() {
  local pki=$state/pki etcd=http://127.0.0.1:2379
  local as_admin=(--kubeconfig "$pki/admin.conf" --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400)
  daemon etcd etcd --data-dir "$folder/etcd" --unsafe-no-fsync --listen-client-urls "$etcd" \
    --advertise-client-urls "$etcd" --listen-peer-urls http://127.0.0.1:2380
  start_registry "$CONTROL_ADDRESS:5000" "$folder/registry"
  await etcd curl -fs "$etcd/health"
  # The two features that are off need a newer etcd. With WatchList on, a watch can stall before its first event.
  daemon api kube-apiserver --feature-gates WatchList=false,SizeBasedListCostEstimate=false \
    --etcd-servers "$etcd" --bind-address "$CONTROL_ADDRESS" \
    --advertise-address "$CONTROL_ADDRESS" --service-cluster-ip-range "$SERVICE_RANGE" \
    --tls-cert-file "$pki/api.crt" --tls-private-key-file "$pki/api.key" --client-ca-file "$pki/authority.crt" \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$pki/service-accounts.key" \
    --service-account-signing-key-file "$pki/service-accounts.key" \
    --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key" \
    --kubelet-certificate-authority "$pki/authority.crt" --kubelet-preferred-address-types InternalIP
  await "the API server" api_is_ready
  daemon scheduler kube-scheduler "${as_admin[@]}"
  # A kubelet renews its lease every 2 s, so a node is NotReady once it has missed five renewals in a row.
  daemon controllers kube-controller-manager "${as_admin[@]}" --root-ca-file "$pki/authority.crt" \
    --service-account-private-key-file "$pki/service-accounts.key" --flex-volume-plugin-dir "$folder/volume-plugins" \
    --feature-gates WatchListClient=false --node-monitor-period 1s --node-monitor-grace-period 10s
  KUBECONFIG=$pki/admin.conf daemon provisioner \
    "$node_binary" "$root/test/lab/setup/cluster-provisioner.mjs" "$state/volumes" "${NODES[@]}"
}
