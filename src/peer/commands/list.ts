import { table } from '../../shared/table.ts';
import { Budget } from '../budget.ts';
import type { Call, Outcome } from '../call.ts';
import { usageError } from '../failure.ts';
import { machineFor } from '../ssh.ts';

/** A route that fails hides no other's agents, and makes the status 1. */
export async function list({ context, options, signal }: Call): Promise<Outcome> {
  const { agent = 'all', all, 'codex-home': codexHome } = options;
  if (!['all', 'claude', 'codex', 'sandy'].includes(agent))
    throw usageError('--agent takes claude, codex, sandy or all.');
  const found = await machineFor(context, options, Budget.ofSeconds(30, signal)).list({ all, codexHome });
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
