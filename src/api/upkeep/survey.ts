// What the disk says of each sandbox. Nothing here writes, or asks an engine.

import { existsSync, statSync } from 'node:fs';
import { recordedEngine } from '../../engines/index.ts';
import { pendingHandoffs } from '../../handoff/mail.ts';
import type { ImagePlan } from '../../images/types.ts';
import { namesIn, readRecord } from '../../shared/files.ts';
import { parseObject } from '../../shared/json.ts';
import { within } from '../../shared/waiting.ts';
import { mailboxFolder } from '../../store/handoff-layout.ts';
import { IN_SANDBOX, lockDir, runsDir, sandboxesDir } from '../../store/layout.ts';
import { type Holder, lockHolder } from '../../store/lock.ts';
import { recordedTask, recordedWorkspace, sandboxIds } from '../../store/sandbox-records.ts';
import { callSupervisor } from '../../supervisor/control/client.ts';
import type { ControlReply } from '../../supervisor/control/protocol.ts';
import type { Description } from '../../supervisor/pane-reports.ts';
import { type RunRecord, readRunRecord } from '../../supervisor/run-record.ts';

export interface Surveyed {
  id: string;
  path: string;
  workspace: string | undefined;
  task: string | undefined;
  engine: string | undefined;
  /** `unsupervised`: its supervisor was killed, and its agents may still run. `bash`: the bash sandy has it. */
  state: 'stopped' | 'foreground' | 'background' | 'unsupervised' | 'bash';
  created: Stamp | undefined;
  lastUsed: Stamp | undefined;
  holder: Holder | undefined;
  record: RunRecord | undefined;
  handoffMarker: boolean;
  pendingHandoffs: number;
}

interface Stamp {
  version: string;
  at: Date;
}

export function survey(home: string): Surveyed[] {
  // Listing both directories once is faster than looking for a lock and a run of each of thousands of sandboxes.
  const top = sandboxesDir(home);
  const [entries, runs] = [top, runsDir(home)].map((folder) => new Set(namesIn(folder)));
  return sandboxIds(home).map((name) => {
    const path = `${top}/${name}`;
    const holder = entries?.has(`.${name}.lock`) ? lockHolder(lockDir(home, name)) : undefined;
    const record = runs?.has(name) ? readRunRecord(home, name) : undefined;
    return {
      id: name,
      path,
      workspace: recordedWorkspace(path),
      task: recordedTask(path),
      engine: recordedEngine(path),
      state: stateOf(holder, record),
      created: stamp(`${path}/${IN_SANDBOX.createdVersion}`),
      lastUsed: stamp(`${path}/${IN_SANDBOX.lastVersion}`),
      holder,
      record,
      handoffMarker: existsSync(`${path}/${IN_SANDBOX.bareHandoffEnabled}`),
      pendingHandoffs: existsSync(mailboxFolder(home, name)) ? pendingHandoffs(home, name) : 0,
    };
  });
}

export function lastImage({ path }: Surveyed): ImagePlan | undefined {
  const { format, image } = parseObject(readRecord(`${path}/${IN_SANDBOX.lastImage}`)) ?? {};
  return format === 1 ? (image as ImagePlan) : undefined;
}

/** Those of its last launch. An image may hold an editor's adapter beside them. */
export function lastAgents(sandbox: Surveyed): string[] {
  return (lastImage(sandbox)?.agents ?? []).map(({ name }) => name).filter((name) => !name.endsWith('-acp'));
}

/** What a live sandbox says of its panes. A listing does not wait long for it. */
export async function askPanes(home: string, name: string): Promise<Description | undefined> {
  const description = (await within(3000, callSupervisor(home, name, 'describe', {})))?.description;
  return description?.open ? description : undefined;
}

/** Empty when it runs no agent, does not answer, or has a supervisor of an earlier release. */
export async function askActivity(home: string, { id, holder }: Surveyed): Promise<ControlReply<'activity'>> {
  if (!holder?.alive) return { agents: [] };
  const asking = callSupervisor(home, id, 'activity', {}).catch(() => undefined);
  return (await within(3000, asking)) ?? { agents: [] };
}

function stateOf(holder: Holder | undefined, record: RunRecord | undefined): Surveyed['state'] {
  if (!holder?.alive) return record?.hasPanes ? 'unsupervised' : 'stopped';
  if (!holder.link) return 'bash';
  return record?.plan.daemon ? 'background' : 'foreground';
}

function stamp(path: string): Stamp | undefined {
  const at = statSync(path, { throwIfNoEntry: false })?.mtime;
  return at && { version: readRecord(path)?.trim() ?? '', at };
}
