# A node: containerd and a kubelet. Its images are in the slot, and outlive the run.

start_node() {
  local node=$1
  configure_pod_networks
  configure_containerd
  configure_kubelet
  daemon containerd containerd --config "$folder/containerd.toml"
  await containerd test -S /run/containerd/containerd.sock
  [ -e "$folder/has-images" ] || reset_node_images
  await "the API server" api_is_ready
  daemon kubelet kubelet --config "$folder/kubelet.yaml" --kubeconfig "$state/pki/$node.conf" \
    --node-ip "$(node_address "$node")"
}

# An image of an earlier run loses its names, so a pod must pull it again. Its id stays, and keeps the layers.
reset_node_images() {
  local ctr=(ctr --namespace k8s.io) tarball
  "${ctr[@]}" images list --quiet | sed '/^sha256:/d' | xargs -r "${ctr[@]}" images remove
  for tarball in "$cache"/cluster/images/*.tar; do "${ctr[@]}" images import "$tarball"; done
  touch "$folder/has-images"
}

configure_pod_networks() {
  mkdir -p "$folder"/cni/{bin,routed,none}
  ln -sf /usr/lib/cni/{ptp,host-local,loopback} "$folder/cni/bin/"
  ln -sf "$root/test/lab/setup/cluster-cni.sh" "$folder/cni/bin/lab"
  cat >"$folder/cni/routed/lab.conflist" <<END
{"cniVersion": "1.0.0", "name": "routed", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$(pod_range "$node")", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "lab"}
]}
END
  echo '{"cniVersion": "1.0.0", "name": "none", "plugins": [{"type": "lab"}]}' >"$folder/cni/none/lab.conflist"
}

configure_containerd() {
  local cri='plugins."io.containerd.grpc.v1.cri"'
  mkdir -p "$folder/registries/$registry"
  echo "server = \"http://$CONTROL_ADDRESS:5000\"" >"$folder/registries/$registry/hosts.toml"
  echo "[host.\"http://$CONTROL_ADDRESS:5000\"]" >>"$folder/registries/$registry/hosts.toml"
  cat >"$folder/containerd.toml" <<END
version = 2
root = "$slot/cluster/$node"
# The first would write to /opt, and the others would load kernel modules.
disabled_plugins = [
  "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs",
]
[$cri]
sandbox_image = "localhost/lab-pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
[$cri.cni]
bin_dir = "$folder/cni/bin"
conf_dir = "$folder/cni/routed"
[$cri.registry]
config_path = "$folder/registries"
[$cri.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[$cri.containerd.runtimes.no-network]
runtime_type = "io.containerd.runc.v2"
cni_conf_dir = "$folder/cni/none"
[$cri.containerd.runtimes.gvisor]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "$root/test/lab/setup/cluster-runsc.sh", Root = "/run/containerd/runsc"}
END
}

configure_kubelet() {
  cat >"$folder/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "$state/pki/authority.crt"}}
tlsCertFile: "$state/pki/$node.crt"
tlsPrivateKeyFile: "$state/pki/$node.key"
volumePluginDir: "$folder/volume-plugins"
nodeLeaseDurationSeconds: 8
# Pods ask the lab's resolver.
clusterDNS: [192.168.77.1]
resolvConf: ""
podPidsLimit: 4096
# The kubelet takes the real machine as it is: it changes none of its settings, and evicts nothing when it is full.
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%, imagefs.inodesFree: 0%}
imageGCHighThresholdPercent: 100
END
}
