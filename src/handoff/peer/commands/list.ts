import { Budget } from '../../../agents/delivery/budget.ts';
import { usageError } from '../../../agents/delivery/failure.ts';
import { table } from '../../../shared/table.ts';
import type { Call, Outcome } from '../call.ts';
import { HOST_AGENTS } from '../machine.ts';
import { routeOptions } from '../options.ts';
import { machineFor } from '../ssh.ts';

/** A route that fails hides no other's agents, and makes the status 1. */
export async function list({ context, options, signal }: Call): Promise<Outcome> {
  const { agent = 'all', all } = options;
  if (!['all', ...HOST_AGENTS, 'sandy'].includes(agent))
    throw usageError(`--agent takes ${HOST_AGENTS.join(', ')}, sandy or all.`);
  const machine = machineFor(context, options, Budget.ofSeconds(30, signal));
  const found = await machine.list({ all, ...routeOptions(options) });
  const sessions = found.sessions
    .filter((row) => agent === 'all' || row.agent === agent)
    .map((row): typeof row => (options['with-target-generation'] ? row : { ...row, targetGeneration: undefined }));
  const rows = sessions.map((row) => [
    row.agent,
    row.pid ?? row.name ?? `${row.agent}:${row.id}`,
    row.pid ? row.name : '',
    row.status ?? (row.alive ? 'running' : 'stopped'),
    row.cwd,
    row.targetGeneration,
  ]);
  const lines = table([
    ['AGENT', 'TO', 'NAME', 'STATUS', 'FOLDER'],
    ...rows.map((row) => row.map((cell) => String(cell ?? ''))),
  ]);
  const text = [
    sessions.length > 0 ? lines.join('\n') : 'No agent is running that can be reached.',
    ...found.errors,
  ].join('\n');
  return {
    status: found.errors.length > 0 ? 1 : 0,
    json: { ...found.shown, sessions, error: found.errors.join('; ') || undefined },
    text,
  };
}
