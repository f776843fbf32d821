// Names what kubectl complains of, with the fix.
import { type ErrorCode, SandyError } from '../../shared/errors.ts';
import type { Kubectl } from './kubectl.ts';

type Refusal = [pattern: RegExp, code: ErrorCode, cause: string, fix: string];

// biome-ignore format: one refusal a row reads as a table
const REFUSALS: Refusal[] = [
  [/exceeded quota|failed quota/, 'limit_exceeded', "The namespace's quota has no room",
    'Stop or discard other tasks, lower SANDY_CPUS, SANDY_MEM or SANDY_KUBERNETES_STORAGE, or raise the quota. See: KUBECTL describe quota'],
  [/(maximum|minimum) \S+ usage per|limit to request ratio/, 'limit_exceeded', "The namespace's limit range refuses it",
    'Set SANDY_CPUS, SANDY_MEM and SANDY_KUBERNETES_STORAGE to fit. See: KUBECTL describe limitrange'],
  [/violates PodSecurity/, 'permission_denied', 'Pod Security admission refuses the pod',
    'SANDY_KUBERNETES_FENCE=init-container needs a namespace whose level is "privileged". Without that setting the pod meets "restricted".'],
  [/admission webhook|ValidatingAdmissionPolicy/, 'permission_denied', "The cluster's admission policy refuses it",
    'Add the labels or annotations that it asks for with SANDY_KUBERNETES_TEMPLATE, or ask those who run the cluster.'],
  [/RuntimeClass ".*" not found/, 'invalid_setting', 'The cluster has no such runtime class',
    'Set SANDY_KUBERNETES_RUNTIME_CLASS to one that this lists: KUBECTL get runtimeclasses'],
  [/namespaces ".*" not found|is being terminated/, 'invalid_setting', 'The cluster has no such namespace',
    "Set SANDY_KUBERNETES_NAMESPACE, or make one with sandy's examples/kubernetes/namespace.yaml."],
  [/User ".*" cannot \w+ resource/, 'permission_denied', 'Your account lacks a right in the cluster',
    "Have it bound to the role in sandy's examples/kubernetes/role.yaml. sandy --doctor lists what is missing."],
  [/Unauthorized|must be logged in|provide credentials|getting credentials/, 'permission_denied', 'The cluster does not accept your sign-in',
    'Sign in again, until this works: KUBECTL get pods'],
  [/\((Invalid|BadRequest|Forbidden)\)|is invalid/, 'invalid_setting', 'The cluster refuses the request',
    'Check SANDY_KUBERNETES_TEMPLATE and the other SANDY_KUBERNETES_ settings.'],
];

export function explainRefusal({ shown }: Kubectl, stderr: string): SandyError {
  // kubectl's own log lines and the server's warnings come before its verdict.
  const lines = stderr.split('\n').filter((line) => line.trim() && !/^([EWI]\d{4} |Warning: )/.test(line));
  const said = lines.join(' ').replace(/^(error: |Error from server( \(\w+\))?: )/, '') || 'it gave no answer in time';
  const [, code, cause, fix]: Refusal = REFUSALS.find(([pattern]) => pattern.test(lines.join(' '))) ?? [
    /./,
    'engine_unavailable',
    'The cluster cannot be reached',
    'Check your network and VPN, until this works: KUBECTL get pods',
  ];
  return new SandyError(
    code,
    `${cause}: ${said}`,
    fix.replace('KUBECTL', () => shown),
  );
}
