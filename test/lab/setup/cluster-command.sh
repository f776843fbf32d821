#!/usr/bin/env bash
# `lab-cluster`, on the PATH of a lab that has prepared the cluster. test/lab/cluster.ts runs it for tests.
set -euo pipefail

USAGE='usage: lab-cluster start | stop-node NODE | start-node NODE | enter MACHINE CMD [ARG...]'

. "${SANDY_LAB:?this needs the lab}/cluster/settings"
for part in machine network cluster cluster-network cluster-machine cluster-control cluster-node; do
  . "$root/test/lab/setup/$part.sh"
done

NODES=("${CLUSTER_MACHINES[@]:1}")
command=$root/test/lab/setup/cluster-command.sh
# All that one start of the cluster writes. Each machine has a folder in it, with its logs.
state=$run/cluster/state
export PATH=$cache/cluster/kubernetes/bin:/usr/sbin:/usr/bin:/sbin:/bin

admin() { kubectl --kubeconfig "$state/pki/admin.conf" --cache-dir "$state/kubectl-cache" "$@"; }

# `await WHAT CMD...` repeats the command until it succeeds.
await() {
  local what=$1 deadline=$((SECONDS + 100))
  shift
  until "$@" >/dev/null 2>&1; do
    [ "$SECONDS" -lt "$deadline" ] || fail "gave up waiting for $what"$'\n'"$(tail -n 3 "$state"/*/*.log)"
    sleep 0.2
  done
}

start_cluster() {
  local machine
  # An earlier start may have been interrupted.
  for machine in "${CLUSTER_MACHINES[@]}"; do stop_machine "$machine"; done
  rm -rf --one-file-system "$state"
  mkdir -p "$state/volumes"
  [ -e "$run/cluster/connected" ] || connect_cluster
  touch "$run/cluster/connected"
  make_cluster_certificates
  for machine in "${CLUSTER_MACHINES[@]}"; do start_machine "$machine"; done
  await "the API server" api_is_ready
  admin apply -f "$root/test/lab/setup/cluster-classes.yaml" >/dev/null
  for machine in "${NODES[@]}"; do await "$machine" node_is_ready "$machine"; done
  await "the controllers" admin get serviceaccount default
  touch "$state/ready"
}

# The API may still show the state from before a stop, so this also asks the kubelet itself.
node_is_ready() {
  local ready='{.status.conditions[?(@.type=="Ready")].status}{.spec.taints[?(@.key=="node.kubernetes.io/not-ready")]}'
  ready+='{.spec.taints[?(@.key=="node.kubernetes.io/unreachable")]}'
  admin get --raw "/api/v1/nodes/$1/proxy/healthz" --request-timeout 2s &&
    [ "$(admin get node "$1" -o "jsonpath=$ready")" = True ]
}

print_variables() {
  printf "export %s='%s'\n" \
    KUBECONFIG "$state/pki/admin.conf" \
    LAB_REPOSITORY "$registry/lab" \
    LAB_ADDRESS "$(client_address "${SANDY_LAB_NETWORK##*-}")"
}

require_node() { [[ " ${NODES[*]} " == *" ${1:-} "* ]] || fail "the nodes are ${NODES[*]}"; }

case ${1:-} in
  start | stop-node | start-node) exec flock --close "$run/cluster/lock" "$command" "locked-$1" "${@:2}" ;;
  locked-start)
    [ -e "$state/ready" ] || start_cluster
    route_to_test_hosts "${SANDY_LAB_NETWORK##*-}"
    print_variables
    ;;
  locked-stop-node)
    require_node "${2:-}"
    stop_machine "$2"
    ;;
  locked-start-node)
    require_node "${2:-}"
    machine_is_running "$2" || start_machine "$2"
    await "$2" node_is_ready "$2"
    ;;
  enter) enter_machine "${@:2}" ;;
  # The two stages of a machine's start: outside its namespaces, and then as their first process.
  boot) boot_machine "$2" ;;
  init) init_machine "$2" ;;
  *) fail "$USAGE" ;;
esac
