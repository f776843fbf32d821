import type { Config } from '../config/keys.ts';
import type { Facts } from '../facts/index.ts';
import type { Limits } from './types.ts';

export function planLimits(config: Config, facts: Facts): Limits {
  return {
    cpus: config.SANDY_CPUS ?? facts.cpus,
    memoryBytes: config.SANDY_MEM ?? defaultMemory(facts.memoryBytes),
    memoryIsDefault: config.SANDY_MEM === undefined,
    processes: config.SANDY_PROCESSES,
  };
}

export const GIGABYTE = 1024 ** 3;

/** What a sandbox may use of a machine's memory when the operator has not said. */
export function defaultMemory(machineBytes: number): number {
  return Math.max(2, Math.floor(machineBytes / GIGABYTE) - 1) * GIGABYTE;
}
