import type { Config } from '../config/keys.ts';
import type { Facts } from '../facts/index.ts';
import { defaultMemory } from '../host/memory.ts';
import type { Limits } from './types.ts';

export function planLimits(config: Config, facts: Facts): Limits {
  return {
    cpus: config.SANDY_CPUS ?? facts.cpus,
    memoryBytes: config.SANDY_MEM ?? defaultMemory(facts.memoryBytes),
    memoryIsDefault: config.SANDY_MEM === undefined,
    processes: config.SANDY_PROCESSES,
  };
}
