import type { Claim, PaneReport, PaneState, Reply } from '../link/protocol.ts';
import { asObject } from '../shared/json.ts';

const STATES: PaneState[] = ['starting', 'ready', 'busy', 'dialog', 'exited'];

export type Description = Reply<'describe'>;

/** Validates the guest's untrusted report on its panes. The agents' names come from the plan. */
export function readDescription(claim: Claim<'describe'>, agents: { name: string }[]): Description {
  const whole = (value: unknown): number | undefined => (Number.isSafeInteger(value) ? (value as number) : undefined);
  const panes = agents.map(({ name }, index): PaneReport => {
    const { state, status, screen } = asObject(Array.isArray(claim.panes) ? claim.panes[index] : undefined);
    return {
      agent: name,
      state: STATES.find((known) => known === state) ?? 'starting',
      status: whole(status),
      screen: typeof screen === 'string' ? screen : '',
    };
  });
  return { open: claim.open === true, panes, clients: whole(claim.clients) ?? 0, activeAt: whole(claim.activeAt) ?? 0 };
}
