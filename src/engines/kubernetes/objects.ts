// The parts of Kubernetes' objects that sandy reads.

export interface Metadata {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  deletionTimestamp?: string;
}

export interface ContainerStatus {
  name: string;
  state?: {
    waiting?: { reason?: string; message?: string };
    running?: object;
    terminated?: { reason?: string; message?: string; exitCode: number };
  };
}

export interface Pod {
  metadata: Metadata;
  spec: {
    nodeName?: string;
    hostNetwork?: boolean;
    hostPID?: boolean;
    hostIPC?: boolean;
    containers: { name: string; image?: string }[];
    initContainers?: { name: string }[];
    volumes?: { name: string }[];
  };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    hostIP?: string;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface NetworkPolicy {
  metadata: Metadata;
  spec: {
    podSelector?: {
      matchLabels?: Record<string, string>;
      matchExpressions?: { key: string; operator: string; values?: string[] }[];
    };
    policyTypes?: string[];
    ingress?: unknown[];
    egress?: unknown[];
  };
}

/** By the name of their resource. */
export interface Objects {
  pods: Pod;
  persistentvolumeclaims: { metadata: Metadata; status?: { phase?: string } };
  events: { metadata: Metadata; type?: string; reason?: string; message?: string };
  networkpolicies: NetworkPolicy;
}

export const AGENT = 'agent';
export const SIDECAR = 'sidecar';

export function stateOf({ status }: Pod, container: string): ContainerStatus['state'] {
  return status?.containerStatuses?.find(({ name }) => name === container)?.state;
}

/** Its containers may still be running, on a node that does not answer. */
export function hasLostNode({ status }: Pod): boolean {
  const is = (type: string): string | undefined => status?.conditions?.find((it) => it.type === type)?.status;
  return is('Ready') === 'False' && is('ContainersReady') === 'True';
}
