#!/usr/bin/env bash
# The lab's CNI plugin. It is the whole of the network `none`, and the last step of the network `routed`.
set -euo pipefail

config=$(cat)
if [ "$CNI_COMMAND" = VERSION ]; then
  echo '{"cniVersion": "1.0.0", "supportedVersions": ["1.0.0"]}'
elif [ "$CNI_COMMAND" != ADD ]; then
  exit 0
elif [ "$(jq -r .name <<<"$config")" = none ]; then
  # containerd refuses a pod with no address, so this reports one that nothing has.
  jq -n '{cniVersion: "1.0.0", interfaces: [{name: env.CNI_IFNAME, sandbox: env.CNI_NETNS}],
    ips: [{interface: 0, address: "192.0.2.1/32"}]}'
else
  # The node's end of the cable joins a group named after the pod's UID. test/lab/cluster-policies.ts filters by
  # that group, so its rules can be in place before the pod has an address.
  [[ $CNI_ARGS =~ K8S_POD_UID=([0-9a-f]{7}) ]]
  cable=$(jq -r 'first(.prevResult.interfaces[] | select(.sandbox | not)).name' <<<"$config")
  ip link set "$cable" group "$((16#${BASH_REMATCH[1]}))"
  jq .prevResult <<<"$config"
fi
