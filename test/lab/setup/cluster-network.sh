# The cluster's network: a bridge in the control plane's namespace, which also routes. It has no route out.
#   192.168.88.1      the control plane         192.168.89.1     the API's service address
#   192.168.88.1N     node-N                    192.168.10N.0/24 its pods
#   192.168.88.2N     `client` of network N     192.168.88.3N    `hosts` of network N

CONTROL_ADDRESS=192.168.88.1
SERVICE_RANGE=192.168.89.0/24
API_SERVICE_ADDRESS=192.168.89.1
ALL_PODS=192.168.96.0/21

node_address() { echo "192.168.88.1${1#node-}"; }
pod_range() { echo "192.168.10${1#node-}.0/24"; }
client_address() { echo "192.168.88.2$1"; }
hosts_address() { echo "192.168.88.3$1"; }

in_network() { nsenter --net="/run/netns/$lab_name-$1" "${@:2}"; }

connect_cluster() {
  local node number
  in_network control ip -batch - <<END
link set lo up
link add cluster0 type bridge
address add $CONTROL_ADDRESS/24 dev cluster0
link set cluster0 up
END
  # A redirect would be remembered after route_to_test_hosts has chosen another network.
  in_network control sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.{all,cluster0}.send_redirects=0
  for node in "${NODES[@]}"; do connect_node "$node"; done
  for number in $(seq "$NETWORK_COUNT"); do
    plug_in "$number-client" "$(client_address "$number")" "$ALL_PODS"
    plug_in "$number-hosts" "$(hosts_address "$number")" "$ALL_PODS"
    # Tests, and tools that push with no daemon, find the registry under the name that dockerd uses.
    start_registry "$registry" "$run/cluster/registry-$number" in_network "$number-client"
  done
}

connect_node() {
  local chain
  plug_in "$1" "$(node_address "$1")" default
  in_network "$1" ip link set lo up
  in_network "$1" sysctl -qw net.ipv4.ip_forward=1
  in_network control ip route add "$(pod_range "$1")" via "$(node_address "$1")"
  # Without this, a packet for a pod that has gone would bounce between the node and the control plane.
  in_network "$1" ip route add unreachable "$(pod_range "$1")"
  # There is no kube-proxy, so the API is the only service that works.
  for chain in PREROUTING OUTPUT; do
    in_network "$1" iptables -t nat -A "$chain" -d "$API_SERVICE_ADDRESS" -p tcp --dport 443 \
      -j DNAT --to-destination "$CONTROL_ADDRESS:6443"
  done
}

# `plug_in NAMESPACE ADDRESS RANGE` joins a namespace to the bridge, and routes the range through the control plane.
plug_in() {
  in_network control ip -batch - <<END
link add to-$1 type veth peer name cluster0 netns $lab_name-$1
link set to-$1 master cluster0 up
END
  in_network "$1" ip -batch - <<END
address add $2/24 dev cluster0
link set cluster0 up
route add $3 via $CONTROL_ADDRESS
END
}

# The lab's networks all use the same addresses, so pods can reach the resolver and test hosts of only one.
route_to_test_hosts() {
  local range
  for range in 203.0.113.0/24 192.168.77.0/24; do
    in_network control ip route replace "$range" via "$(hosts_address "$1")"
  done
}
