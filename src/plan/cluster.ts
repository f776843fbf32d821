import { MIN_KEY_LENGTH } from '../shared/credentials.ts';
import type { PlanInput } from './index.ts';
import { GIGABYTE } from './limits.ts';
import type { PlanPart } from './types.ts';

/** How a task would run in a cluster. What is absent is left to kubectl's or the cluster's default. */
export interface ClusterPlan {
  context?: string;
  namespace?: string;
  pullSecret?: string;
  storageClass?: string;
  storageBytes: number;
  runtimeClass?: string;
  /** The path of the pod template. */
  template?: string;
  fence: 'cluster' | 'init-container';
  startTimeoutMs: number;
  /** How long a pod waits for its supervisor to come back. */
  orphanMs: number;
  /** The pod's limits. The defaults in `Plan.limits` are this machine's, and say nothing of a node. */
  cpus: number;
  memoryBytes: number;
  /** The real credentials that the launch would let in, by what the operator calls them. */
  credentials: string[];
}

/** A task keeps its engine, so one with `SANDY_ENGINE=auto` may be a cluster's too. */
export function planCluster({ config, facts }: PlanInput, parts: PlanPart[]): ClusterPlan | undefined {
  if (facts.sandbox.task === undefined && config.SANDY_ENGINE !== 'kubernetes') return undefined;
  const keys = parts
    .flatMap((part) => Object.values(part.hostSecrets ?? {}))
    .filter((key) => key.length >= MIN_KEY_LENGTH);
  // A key is one under any name.
  const renamed = Object.entries(facts.extraEnv ?? {}).flatMap(([name, value]) =>
    keys.some((key) => value.includes(key)) ? name : [],
  );
  return {
    context: config.SANDY_KUBERNETES_CONTEXT,
    namespace: config.SANDY_KUBERNETES_NAMESPACE,
    pullSecret: config.SANDY_KUBERNETES_PULL_SECRET,
    storageClass: config.SANDY_KUBERNETES_STORAGE_CLASS,
    storageBytes: config.SANDY_KUBERNETES_STORAGE,
    runtimeClass: config.SANDY_KUBERNETES_RUNTIME_CLASS,
    template: config.SANDY_KUBERNETES_TEMPLATE,
    fence: config.SANDY_KUBERNETES_FENCE,
    startTimeoutMs: config.SANDY_KUBERNETES_START_TIMEOUT * 1000,
    orphanMs: config.SANDY_KUBERNETES_ORPHAN_TIMEOUT * 1000,
    cpus: config.SANDY_CPUS ?? 2,
    memoryBytes: config.SANDY_MEM ?? 4 * GIGABYTE,
    credentials: [...new Set([...parts.flatMap((part) => part.credentials ?? []), ...renamed])],
  };
}
