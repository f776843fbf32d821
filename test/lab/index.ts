// The test kit. CONTRIBUTING.md shows how it is used.
export { caselessDisk, smallDisk } from './disks.ts';
export {
  DOCKER,
  ENGINES,
  GVISOR,
  GVISOR_SETUPS,
  KUBERNETES,
  leftovers,
  NATIVE,
  NATIVE_USER,
  on,
  PODMAN,
  SETUPS,
  type Setup,
  shareInstalls,
  USER_SETUPS,
} from './engines.ts';
export { dnsQueries, type TestHost } from './hosts.ts';
export { type LiveSandbox, liveSandbox } from './live.ts';
export { type Model, runThenReport } from './model.ts';
export type { Result, Running } from './process.ts';
export { withoutCheckpoints } from './stderr.ts';
export type { Terminal } from './terminal.ts';
export { until } from './until.ts';
export { sharedWorld, world } from './vitest.ts';
export { DUMMY_KEYS, SANDY, type World, type WorldOptions } from './world.ts';
