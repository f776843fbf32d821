import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { RIGHTS } from '../../../src/engines/kubernetes/doctor.ts';
import { endOfAgent } from '../../../src/engines/kubernetes/endings.ts';
import { gapIn } from '../../../src/engines/kubernetes/fence.ts';
import { additionsTo, POD_LABELS } from '../../../src/engines/kubernetes/manifests.ts';
import { claimOwnership, newName, ownerLabel, readClusterRecord } from '../../../src/engines/kubernetes/records.ts';
import { explainRefusal } from '../../../src/engines/kubernetes/refusals.ts';
import { parseTemplate } from '../../../src/engines/kubernetes/template.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { SyncBaseSchema } from '../../../src/store/schemas/cluster.ts';
import { readIfIntact } from '../../../src/store/stored-json.ts';
import { parseListing } from '../../../src/sync/listing.ts';
import { world } from '../../lab/index.ts';
import { EXAMPLES } from '../../lab/kubernetes.ts';

const example = (name: string) => readFileSync(join(EXAMPLES, name), 'utf8');

describe('a pod template', () => {
  test.each([
    ['spec: {hostNetwork: true}', 'spec.hostNetwork'],
    ['spec: {securityContext: {runAsUser: 0}}', 'spec.securityContext'],
    ['spec: {automountServiceAccountToken: true}', 'spec.automountServiceAccountToken'],
    ['spec: {volumes: [{name: x, hostPath: {path: /}}]}', 'spec.volumes'],
    ['spec: {containers: [{name: agent, resources: {requests: {}}, securityContext: {}}]}', 'securityContext'],
    ['spec: {containers: [{name: agent, resources: {requests: {}}}, {name: more}]}', 'spec.containers'],
    ['metadata: {labels: {app.kubernetes.io/name: other}}', 'sandy sets it'],
    ['metadata: {labels: {sandy.home: other}}', 'sandy sets it'],
    ['metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/agent: unconfined}}', 'weaken'],
    ['metadata: {annotations: {k8s.v1.cni.cncf.io/networks: lan}}', 'weaken'],
    ['spec: {nodeselector: {}}', 'spec.nodeselector'],
    ['spec:\n\tnodeSelector: {}', 'Tabs'],
    ['- a list', 'cannot be used'],
  ])('cannot say %j', async (source, named) => {
    await expect(parseTemplate('pod.yaml', source)).rejects.toThrow(named);
  });

  test('passes only where it runs, whatever else it holds', async () => {
    const field = fc.constantFrom(
      'nodeSelector',
      'affinity',
      'hostPID',
      'initContainers',
      'dnsPolicy',
      '__proto__',
      'nodeName',
    );
    const property = fc.asyncProperty(fc.dictionary(field, fc.jsonValue()), async (spec) => {
      const template = await parseTemplate('pod.yaml', stringify({ spec })).catch(
        (error) => void expect(error.code).toBe('invalid_setting'),
      );
      expect(['nodeSelector', 'affinity']).toEqual(expect.arrayContaining(Object.keys(template?.placement ?? {})));
    });
    await fc.assert(property, { seed: 22, numRuns: 300 });
  });

  test('reads the same with a BOM and CRLF, and may be empty', async () => {
    const clean = await parseTemplate('pod.yaml', example('pod-template.yaml'));
    expect(clean).toMatchObject({ labels: { team: 'payments' }, requests: { cpu: '500m' } });
    expect(await parseTemplate('pod.yaml', `\ufeff${example('pod-template.yaml').replaceAll('\n', '\r\n')}`)).toEqual(
      clean,
    );
    expect(await parseTemplate('pod.yaml', '# nothing yet\n')).toEqual({
      labels: {},
      annotations: {},
      placement: {},
      requests: {},
    });
  });
});

describe('network policies', () => {
  const denyAll = parse(example('policy.yaml'));
  const policy = (spec: object) => ({ metadata: { name: 'other' }, spec });
  const opening = (podSelector: object) => policy({ podSelector, policyTypes: ['Egress'], egress: [{}] });
  const expression = (operator: string, values?: string[]) => ({
    matchExpressions: [{ key: 'team', operator, values }],
  });

  test.each([
    [[denyAll], undefined],
    [[], 'no network policy denies its egress'],
    [[policy({ podSelector: {}, policyTypes: ['Egress'] })], 'no network policy denies its ingress'],
    [
      [policy({ podSelector: { matchLabels: { app: 'web' } }, policyTypes: ['Ingress', 'Egress'] })],
      'no network policy denies its egress',
    ],
    [[denyAll, opening({})], 'the network policy other allows it some egress'],
    [[denyAll, opening(expression('NotIn', ['web']))], 'the network policy other allows it some egress'],
    [[denyAll, opening(expression('DoesNotExist'))], 'the network policy other allows it some egress'],
    [[denyAll, opening(expression('Exists')), opening(expression('In', ['web']))], undefined],
  ])('%j leave the gap: %s', (policies, gap) => {
    expect(gapIn(policies, POD_LABELS)).toBe(gap);
  });
});

test('the example role grants what the doctor asks for, and no more', () => {
  const { rules } = parseAllDocuments(example('role.yaml'))[0].toJS();
  const asked = RIGHTS.map(({ group = '', resource, subresource, verbs }) => ({
    apiGroups: [group],
    resources: [subresource ? `${resource}/${subresource}` : resource],
    verbs,
  }));
  expect(rules).toEqual(asked);
});

test('what admission adds to a pod is found', () => {
  const asked = { spec: { containers: [{ name: 'agent' }], volumes: [{ name: 'claim' }] } };
  const meshed = {
    hostNetwork: true,
    containers: [{ name: 'istio-proxy' }, { name: 'agent' }],
    volumes: [{ name: 'aws-iam-token' }],
  };
  expect(additionsTo(asked, asked)).toEqual([]);
  expect(additionsTo(asked, { spec: meshed })).toEqual([
    'the container istio-proxy',
    'the volume aws-iam-token',
    'hostNetwork',
  ]);
});

test.each([
  [
    'Error from server (Forbidden): admission webhook "validate.kyverno.svc" denied the request: no team',
    /admission policy refuses it: admission webhook/,
  ],
  [
    'Error from server (Forbidden): pods "x" is forbidden: maximum cpu usage per Container is 1, but limit is 2',
    /limit range/,
  ],
  [
    'E0102 10:00:00.1 1 memcache.go:265] noise\nUnable to connect to the server: dial tcp: i/o timeout',
    /^The cluster cannot be reached: Unable/,
  ],
  ['Unable to connect to the server: getting credentials: exec: executable aws failed with exit code 255', /sign-in/],
  ['', /gave no answer in time/],
])('kubectl saying %j is named', (stderr, cause) => {
  expect(explainRefusal({ shown: 'kubectl' }, stderr).message).toMatch(cause);
});

test.each([
  [
    { containerStatuses: [{ name: 'agent', state: { terminated: { reason: 'OOMKilled', exitCode: 137 } } }] },
    /ran out of memory/,
  ],
  [
    {
      containerStatuses: [
        { name: 'sidecar', state: { terminated: { message: 'exec /bin/bash: exec format error', exitCode: 255 } } },
      ],
    },
    /another kind of processor/,
  ],
  [
    {
      containerStatuses: [
        { name: 'agent', state: { terminated: { reason: 'StartError', message: 'exec format error', exitCode: 128 } } },
      ],
    },
    /another kind of processor/,
  ],
  [
    { phase: 'Failed', reason: 'Evicted', message: 'The node was low on resource: memory.' },
    /evicted: The node was low/,
  ],
  [
    { conditions: [{ type: 'DisruptionTarget', status: 'True', reason: 'DeletionByTaintManager' }] },
    /node one was lost/,
  ],
  [{ phase: 'Failed', reason: 'SysctlForbidden', message: 'forbidden sysctl' }, /has ended: SysctlForbidden/],
])('the end of a pod with the status %j is named', (status, cause) => {
  expect(endOfAgent({ metadata: {}, spec: { nodeName: 'one' }, status })?.message).toMatch(cause);
});

test('any project and task give a name that Kubernetes takes', () => {
  const property = fc.property(
    fc.string({ unit: 'grapheme', maxLength: 80 }),
    fc.stringMatching(/^[A-Za-z0-9][\w-]{0,39}$/),
    (project, task) => {
      expect(newName(identifySandbox(`/dev/${project}`, task).id)).toMatch(/^sandy-[a-z0-9][a-z0-9-]{0,55}[a-z0-9]$/);
    },
  );
  fc.assert(property, { seed: 22, numRuns: 500 });
});

test('two machines with one path for SANDY_HOME own different objects', () => {
  const w = world();
  claimOwnership(w.sandyHome);
  const first = ownerLabel(w.sandyHome);
  claimOwnership(w.sandyHome);
  expect(ownerLabel(w.sandyHome)).toBe(first);
  rmSync(w.sandyHome, { recursive: true });
  claimOwnership(w.sandyHome);
  expect(ownerLabel(w.sandyHome)).not.toBe(first);
});

test('the frozen records of a claim open whole', () => {
  const w = world();
  const frozen = join(import.meta.dirname, '../../fixtures/cluster/v1');
  cpSync(frozen, join(w.sandyHome, 'sandboxes/shop'), { recursive: true });
  const stored = (name: string) => JSON.parse(readFileSync(join(frozen, name), 'utf8'));
  expect(readClusterRecord({ home: w.sandyHome, id: 'shop' })).toEqual(stored('cluster.json'));
  const base = readIfIntact(join(frozen, 'copy.json'), SyncBaseSchema);
  expect([base, parseListing(base?.base).size]).toEqual([stored('copy.json'), 2]);
});
