// What the keys of the dashboard do. Each acts on the row that was selected when its key was pressed.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { sendPrompt } from '../../api/agents.ts';
import { startInBackground } from '../../api/background/start.ts';
import { stopSandbox } from '../../api/background/stop.ts';
import { Handoffs } from '../../api/handoffs.ts';
import { readOptions } from '../../api/library/launch-options.ts';
import { allowHosts } from '../../api/network.ts';
import type { Row } from '../../api/overview.ts';
import { describeHandoff } from '../../handoff/format/display.ts';
import type { Context } from '../../host/context.ts';
import type { Activity } from '../../shared/activity.ts';
import { SandyError } from '../../shared/errors.ts';
import { distPath } from '../../shared/release.ts';
import { finished } from '../../shared/run.ts';
import { commandFor, identifySandbox, type SandboxIdentity } from '../../store/identity.ts';
import { sandboxDir } from '../../store/layout.ts';
import { contentOf } from '../handoff-text.ts';
import { nameOf } from './list-view.ts';
import type { Screen } from './screen.ts';

export interface Scene {
  context: Context;
  screen: Screen;
  signal: AbortSignal;
  /** A copy of the row as it was shown. */
  row: Row;
  sandbox: SandboxIdentity;
  /** Lets work go on while the user does other things. Its result goes to the status line. */
  inBackground(title: string, work: Promise<string>): void;
}

/** Gives a sentence for the status line. */
export type Action = (scene: Scene) => Promise<string | undefined>;

export async function attach({ context, screen, row, sandbox }: Scene): Promise<string | undefined> {
  requireBackground(row);
  const which = ['--workspace', sandbox.workspace, ...(sandbox.task ? ['--task', sandbox.task] : [])];
  screen.close();
  // A process of its own, since the UI library has set stdin to decode text.
  const child = spawn(process.execPath, [distPath('sandy.cjs'), ...which, '--attach'], {
    env: context.env,
    stdio: ['inherit', 'inherit', 'pipe'],
  });
  const { status, stderr } = await finished(child);
  screen.open();
  const said = stderr.split('\n').filter((line) => line && !line.includes('Detached.'));
  if (said.length > 0) await screen.read({ title: `sandy said this of ${nameOf(row)}`, quote: said });
  return status === 3 ? `Detached from ${nameOf(row)}.` : undefined;
}

/** By sandbox, the latest prompt that did not go in. */
const unsent = new Map<string, string>();

export async function send(scene: Scene): Promise<string | undefined> {
  const { screen, row, sandbox } = scene;
  if (!row.vitals) requireBackground(row);
  const agent = await screen.choose('Which agent?', row.agents, String);
  const activity = row.vitals?.agents.find((it) => it.agent === agent)?.activity;
  if (activity === 'waiting' || activity === 'exited') return notSent(sandbox, activity);
  const text = agent && (await screen.ask(`A prompt for ${agent} in ${nameOf(row)}`, unsent.get(row.id)));
  if (text) scene.inBackground(`Sending to ${nameOf(row)}`, deliver(scene, sandbox, text, agent));
  return undefined;
}

export async function newTask(scene: Scene): Promise<undefined> {
  const { context, screen, signal, row } = scene;
  const { workspace } = row;
  const task = (await screen.ask(`A name for the new task in ${nameOf({ workspace })}`))?.trim();
  if (!task) return;
  const sandbox = identifySandbox(workspace, task);
  if (existsSync(sandboxDir(context.home, sandbox.id)))
    throw new SandyError('conflict', `${nameOf(sandbox)} exists already.`, 'Choose another name, or select its row.');
  const text = await screen.ask(`The first prompt for ${nameOf(sandbox)}, if it is to have one`);
  if (text === undefined) return;
  const { launch } = readOptions(context, { workspace, task, agent: row.agents[0] }, 'start', signal);
  const start = async (): Promise<string> => {
    await startInBackground(context, launch, signal);
    return text.trim() ? deliver(scene, sandbox, text) : `Started ${nameOf(sandbox)}.`;
  };
  scene.inBackground(`Starting ${nameOf(sandbox)}`, start());
}

export async function handoff({ context, screen, row }: Scene): Promise<string | undefined> {
  const undecided = new Handoffs(context).undecided(row.id);
  if (undecided.length === 0) return `No handoff waits for your approval in ${nameOf(row)}.`;
  const chosen = await screen.choose(
    `Handoffs for ${nameOf(row)}`,
    undecided,
    ({ topic, from }) => `${topic}, from ${from}`,
  );
  if (!chosen) return undefined;
  const { id } = chosen;
  const shown = new Handoffs(context).show(id);
  const quote = [...describeHandoff(shown).split('\n'), ...contentOf(shown).flatMap((text) => ['', text])];
  const choice = await screen.read({ title: `A handoff for ${nameOf(row)}`, quote }, { a: 'approve', r: 'reject' });
  const isApproval = choice === 'a';
  const notes = [
    isApproval
      ? 'Its agent is told to read it and act on it, with its permission prompts off.'
      : 'Its sender is told. This cannot be taken back.',
  ];
  const title = `${isApproval ? 'Approve' : 'Reject'} this handoff for ${nameOf(row)}?`;
  if (!choice || !(await screen.confirm({ title, notes, quote }))) return undefined;
  if (!isApproval) return new Handoffs(context).reject(id).recorded ? 'Rejected.' : 'It had already ended.';
  await new Handoffs(context).approve(id);
  return 'Approved.';
}

export async function allow({ context, screen, row, sandbox }: Scene): Promise<string | undefined> {
  const refused = row.vitals?.refused ?? [];
  if (refused.length === 0) return `${nameOf(row)} has no refused host.`;
  const host = await screen.choose(`Hosts that ${nameOf(row)} was refused`, refused, String);
  const notes = ['Until the sandbox ends, it can send anything that it has to this host.'];
  if (!host || !(await screen.confirm({ title: `Let ${nameOf(row)} reach this host?`, notes, quote: [host] })))
    return undefined;
  await allowHosts(context, sandbox, [host], false);
  return 'Allowed.';
}

export async function stop({ context, screen, row, sandbox }: Scene): Promise<string | undefined> {
  requireBackground(row);
  const isBusy = row.activity === 'working' || row.activity === 'waiting';
  const notes = [
    `Its agent is ended${isBusy ? ', in the middle of a turn' : ''}. Its files and its conversation stay.`,
  ];
  if (!(await screen.confirm({ title: `Stop ${nameOf(row)}?`, notes }))) return undefined;
  screen.say(`Stopping ${nameOf(row)}…`);
  return (await stopSandbox(context, sandbox)) ? `Stopped ${nameOf(row)}.` : `${nameOf(row)} had already stopped.`;
}

async function deliver(
  { context, signal }: Scene,
  sandbox: SandboxIdentity,
  text: string,
  agent?: string,
): Promise<string> {
  unsent.delete(sandbox.id);
  const { sent, activity } = await sendPrompt(context, sandbox, { agent, text, wait: false }, signal).catch((error) => {
    unsent.set(sandbox.id, text);
    throw error;
  });
  if (sent) return `Sent to ${nameOf(sandbox)}.`;
  unsent.set(sandbox.id, text);
  return notSent(sandbox, activity);
}

function notSent(sandbox: SandboxIdentity, activity: Activity): string {
  return `Nothing was sent to ${nameOf(sandbox)}: its agent ${activity === 'waiting' ? 'waits for you' : 'has exited'}.`;
}

function requireBackground(row: Row): void {
  if (row.state === 'stopped')
    throw new SandyError(
      'not_running',
      `${nameOf(row)} is not running.`,
      `Start it with ${commandFor(row)} --start in its workspace.`,
    );
  if (row.state === 'foreground')
    throw new SandyError('sandbox_busy', `${nameOf(row)} belongs to another terminal or program.`, 'Use it there.');
}
