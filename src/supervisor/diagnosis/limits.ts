import { LIMIT_NAMES, type LimitName } from '../../link/protocol.ts';
import { GIGABYTE } from '../../plan/limits.ts';
import type { Plan } from '../../plan/types.ts';
import type { CgroupCounts } from '../../shared/cgroup-events.ts';
import { asObject } from '../../shared/json.ts';

export const OUT_OF_MEMORY = 'The sandbox ran out of memory. Raise SANDY_MEM.';

/** Counts how often the sandbox hit each resource limit, and words a message that names the setting to raise. */
export class LimitReports {
  private readonly plan: Plan;
  private readonly told = new Set<LimitName>();
  private counts: Partial<Record<LimitName, number>> = {};
  private atLastFailure: Partial<Record<LimitName, number>> = {};

  constructor(plan: Plan) {
    this.plan = plan;
  }

  /** `claim` is the guest's counts, and `own` those of a cgroup that only the host can see. */
  update(claim: unknown, own: Partial<CgroupCounts> = {}): void {
    const sum = (name: LimitName): number => {
      const claimed = asObject(claim)[name];
      return (typeof claimed === 'number' ? claimed : 0) + (own[name as keyof CgroupCounts] ?? 0);
    };
    this.counts = Object.fromEntries(LIMIT_NAMES.map((name) => [name, sum(name)]));
  }

  /** For a command that has failed: the limits met since the last one that did. */
  sinceLastFailure(): string[] {
    const met = this.met().filter((name) => this.counts[name] !== this.atLastFailure[name]);
    this.atLastFailure = this.counts;
    return met.map((name) => this.tell(name));
  }

  /** For an agent, whose own status does not show that one of its commands failed. Each limit comes once. */
  untold(): string[] {
    return this.met().flatMap((name) => (this.told.has(name) ? [] : this.tell(name)));
  }

  private met(): LimitName[] {
    return LIMIT_NAMES.filter((name) => (this.counts[name] ?? 0) > 0);
  }

  private tell(name: LimitName): string {
    this.told.add(name);
    const { limits, guest } = this.plan;
    return {
      tmp: `The sandbox's /tmp${this.sizeOf('/tmp')} filled up. Raise SANDY_TMP_SIZE.`,
      home: `The sandbox's home${this.sizeOf(guest.home)} filled up. Raise SANDY_HOME_SIZE.`,
      shm: `The sandbox's /dev/shm${this.sizeOf('/dev/shm')} filled up. Raise SANDY_SHM_SIZE.`,
      processes: `The sandbox reached its limit of ${limits.processes} processes and threads. Raise SANDY_PROCESSES.`,
      memory: OUT_OF_MEMORY,
    }[name];
  }

  private sizeOf(target: string): string {
    const mount = this.plan.mounts.find((candidate) => candidate.target === target);
    if (mount?.kind !== 'tmpfs') return '';
    const gigabytes = mount.sizeBytes / GIGABYTE;
    return gigabytes >= 1 ? ` (${Number(gigabytes.toFixed(1))}g)` : ` (${Math.round(gigabytes * 1024)}m)`;
  }
}
