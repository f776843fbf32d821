// The user's own set-up of each agent.
import { isSecret } from '../agents/setup/secrets.ts';
import type { SetupFacts } from '../facts/setup/inventory.ts';
import type { Mount } from '../shared/mounts.ts';
import { holderOf, isWithin } from '../shared/paths.ts';
import type { CarriedSetup } from '../shared/user-setup.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** For `--doctor`: what goes in by kind, and what was adapted or left out. */
export type SetupReport = Pick<SetupFacts, 'goesIn' | 'notes'>;

const MAX_NOTES = 20;

export function planSetup({ facts }: PlanInput): PlanPart {
  const all = Object.values(facts.setup ?? {});
  // Agents read each other's files, so two may have found the same thing.
  const joined = (field: 'credentials' | 'notes' | 'warnings'): string[] => [
    ...new Set(all.flatMap((it) => it[field])),
  ];
  const notes = joined('notes');
  return {
    hostSecrets: Object.assign({}, ...all.map(({ secrets }) => secrets)),
    credentials: joined('credentials'),
    hints:
      notes.length > MAX_NOTES
        ? [...notes.slice(0, MAX_NOTES), `sandy --doctor has ${notes.length - MAX_NOTES} more notes on your set-up.`]
        : notes,
    warnings: joined('warnings'),
  };
}

/** The operator has asked for these variables, so even a model key goes in. */
export function planExtraEnv({ facts }: PlanInput): PlanPart {
  const secrets = Object.entries(facts.extraEnv ?? {}).filter(([name, value]) => isSecret(name, value));
  return { credentials: secrets.map(([name]) => name) };
}

/**
 * What of the set-up has a place among the other mounts: in the agent's own state, or in the throwaway home. Anywhere
 * else it would land in the user's real files, or in the state of another agent, which brings its own.
 */
export function placeSetup(
  { facts, agents }: PlanInput,
  others: Mount[],
): { mounts: Mount[]; carried: Record<string, CarriedSetup> } {
  const byTarget = new Map(others.map((mount) => [mount.target, mount]));
  const keptBy = (agent: (typeof agents)[number], path: string): boolean =>
    agent.userSetup?.keeps.some((kept) => isWithin(`${facts.sandboxHome}/${kept}`, path)) ?? false;
  const mounts: Mount[] = [];
  const carried: Record<string, CarriedSetup> = {};
  for (const agent of agents) {
    const found = facts.setup?.[agent.name];
    if (!found) continue;
    const hasPlace = (path: string): boolean => {
      const role = byTarget.has(path) ? undefined : holderOf(byTarget, path)?.role;
      if (keptBy(agent, path)) return role === 'state' || role === 'scratch';
      return role === 'scratch' && !agents.some((other) => keptBy(other, path));
    };
    const { files, settings, links, commands } = found.carried;
    mounts.push(...found.mounts.filter(({ target }) => hasPlace(target)));
    carried[agent.name] = {
      files: files.filter(({ path }) => hasPlace(path)),
      settings: settings.filter(({ path }) => hasPlace(path)),
      links: Object.fromEntries(Object.entries(links).filter(([path]) => hasPlace(path))),
      commands,
    };
  }
  return { mounts, carried };
}
