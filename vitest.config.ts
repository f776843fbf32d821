import { defineConfig } from 'vitest/config';
import { labPool, NETWORKS } from './test/lab/pool.ts';

/** These list, retag or remove containers and images across the whole engine, so no other file may run beside them. */
const ENGINE_WIDE = [
  'test/e2e/background/background.test.ts',
  'test/e2e/faults/docker.test.ts',
  'test/e2e/upkeep/commands.test.ts',
  'test/e2e/upkeep/state.test.ts',
  'test/e2e/workshop/images.test.ts',
  'test/e2e/workshop/npm-settings.test.ts',
];

/** These run last, since the cluster starves beside other load. */
const CLUSTER = ['test/e2e/cluster/**/*.test.ts'];
/** These stop a node, or let pods reach their test hosts, so no other file may run beside them. */
const CLUSTER_WIDE = ['job', 'lab', 'lost-node'].map((name) => `test/e2e/cluster/${name}.test.ts`);

const inLab = { globalSetup: 'test/lab/require-lab.ts', pool: labPool, testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 20_000 } },
      { test: { name: 'integration', include: ['test/integration/**/*.test.ts'], testTimeout: 60_000 } },
      {
        test: {
          ...inLab,
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          exclude: [...ENGINE_WIDE, ...CLUSTER],
          maxWorkers: NETWORKS.length || 1,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...inLab, name: 'e2e-serial', include: ENGINE_WIDE, maxWorkers: 1, sequence: { groupOrder: 2 } } },
      {
        test: {
          ...inLab,
          name: 'e2e-cluster',
          include: [...CLUSTER, 'test/e2e/engines/conformance.test.ts'],
          exclude: CLUSTER_WIDE,
          env: { IN_CLUSTER: '1' },
          maxWorkers: NETWORKS.length || 1,
          sequence: { groupOrder: 3 },
        },
      },
      {
        test: {
          ...inLab,
          name: 'e2e-cluster-serial',
          include: CLUSTER_WIDE,
          maxWorkers: 1,
          sequence: { groupOrder: 4 },
        },
      },
    ],
  },
});
