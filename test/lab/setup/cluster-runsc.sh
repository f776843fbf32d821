#!/usr/bin/env bash
# Lets containerd's runc shim drive gVisor, for which Debian has no shim. Each container gets a gVisor kernel of its own.
set -euo pipefail

. "$SANDY_LAB/cluster/settings"
# The containers of a pod can share a Unix socket only through the node's kernel, which takes --host-uds=all.
# It has no --oci-seccomp: under that and the RuntimeDefault profile, Node cannot start a thread.
runsc=("$cache/gvisor/runsc" --network=none --host-uds=all --directfs=false)

case " $* " in
  *" create "*)
    # With these annotations, runsc would join the pod's first container, which only its own shim can arrange.
    [[ " $* " =~ \ --bundle\ ([^ ]+) ]]
    config=${BASH_REMATCH[1]}/config.json
    jq '.annotations |= with_entries(select(.key | startswith("io.kubernetes.cri.") | not))' "$config" >"$config.new"
    mv "$config.new" "$config"
    ;;
  *" kill "*)
    # The shim knows a container that has already stopped only by runc's words for it.
    output=$("${runsc[@]}" "$@" 2>&1) && exit
    [[ $output != *"not running"* && $output != *stopped* ]] || output="container not running"
    echo "$output" >&2
    exit 1
    ;;
esac
exec "${runsc[@]}" "$@"
