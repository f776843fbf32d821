// All sandboxes of a SANDY_HOME, kept up to date from their supervisors' feeds. It changes nothing.
import { setMaxListeners } from 'node:events';
import { existsSync, type FSWatcher, statSync, watch } from 'node:fs';
import type { FileChange } from '../checkpoints/change-types.ts';
import { readUsage } from '../gateway/usage/stored.ts';
import type { Context } from '../host/context.ts';
import { Log } from '../host/log.ts';
import { ACTIVITIES, type Activity, mostUrgent } from '../shared/activity.ts';
import { unless } from '../shared/errors.ts';
import { PacedJob } from '../shared/paced-job.ts';
import { deferred, sleep } from '../shared/waiting.ts';
import { checkpointsDir, timelineFile } from '../store/checkpoint-layout.ts';
import { type SandboxIdentity, workspaceId } from '../store/identity.ts';
import { runsDir, sandboxDir, sandboxesDir } from '../store/layout.ts';
import { DAMAGED } from '../store/stored-json.ts';
import { readAgentLog } from '../supervisor/activity/agent-log.ts';
import type { Vitals } from '../supervisor/control/protocol.ts';
import { openFeed } from '../supervisor/control/subscription.ts';
import { lastAgents, type Surveyed, survey } from './upkeep/survey.ts';

export interface Row extends SandboxIdentity, Pick<Surveyed, 'state' | 'engine' | 'pendingHandoffs'> {
  agents: string[];
  lastUsedMs: number;
  /** When its record of checkpoints last changed, as another command's apply or undo makes it do. */
  recordedMs?: number;
  /** Absent unless its supervisor answers. */
  vitals?: Vitals;
  activity?: Activity;
  /** The latest measurements, oldest first. */
  samples: Sample[];
  /** Absent until `loadDetails` has read them. */
  details?: Details;
}

export interface Sample {
  /** Of one core. */
  cpuPercent: number;
  memoryBytes: number;
  bytesPerSecond: number;
}

interface Details {
  /** As of its newest checkpoint. */
  files: FileChange[];
  /** These two stand in for the vitals of a sandbox that has stopped. */
  said?: string;
  tokens?: number;
}

const MAX_SAMPLES = 30;
/** File events bring most changes at once. This finds the rest, such as mail for a stopped sandbox. */
const SURVEY_EVERY_MS = 5000;
const PACING = { restMs: (costMs: number) => 20 + costMs * 4, idleRatio: 300 };
const REDIAL_MS = 100;

export class Overview {
  /** Resolves once each sandbox that was live at the start has answered. */
  readonly ready: Promise<unknown>;
  /** It gets news when the change is one of a row's activity. */
  onChange: (news?: { row: Row; before: Activity }) => void = () => undefined;
  private readonly context: Context;
  private readonly byId = new Map<string, Row>();
  private readonly followed = new Map<string, Promise<void>>();
  private readonly watchers = new Map<string, FSWatcher>();
  /** The ids of the rows whose details are current, or on their way. */
  private readonly detailed = new Set<string>();
  private readonly surveys = new PacedJob(() => this.survey(), SURVEY_EVERY_MS, PACING);
  private readonly closed = new AbortController();
  private loading: Promise<unknown> = Promise.resolve();

  constructor(context: Context) {
    this.context = { ...context, log: new Log() };
    setMaxListeners(0, this.closed.signal);
    this.survey();
    this.ready = Promise.all(this.followed.values());
  }

  /** Those that need the user come first, then the live ones, then stopped tasks. */
  rows(): Row[] {
    const rank = (row: Row): number => {
      if (needsUser(row)) return -1;
      if (row.state !== 'stopped') return ACTIVITIES.indexOf(row.activity ?? 'exited');
      return ACTIVITIES.length + Number(row.task === undefined);
    };
    return [...this.byId.values()].sort((a, b) => rank(a) - rank(b) || b.lastUsedMs - a.lastUsedMs);
  }

  /** Reads what is slow to read, one row at a time. Call it for the rows that are shown. */
  loadDetails(row: Row): void {
    if (this.detailed.has(row.id)) return;
    this.detailed.add(row.id);
    this.loading = this.loading.then(async () => {
      if (this.closed.signal.aborted) return;
      // A damaged record shows its cause in the command that needs it. Here it leaves a blank.
      row.details = await readDetails(this.context, row).catch(() => undefined);
      this.onChange();
    });
  }

  /** For after something has been done to a sandbox. */
  refresh(): void {
    this.detailed.clear();
    this.surveys.ask();
  }

  async close(): Promise<void> {
    this.closed.abort();
    for (const watcher of this.watchers.values()) watcher.close();
    await Promise.all([this.surveys.stop(), this.loading]);
  }

  private survey(): void {
    const { home } = this.context;
    for (const folder of [home, sandboxesDir(home), runsDir(home)]) this.watch(folder);
    const found = survey(home);
    const ids = new Set(found.map(({ id }) => id));
    for (const id of this.byId.keys()) if (!ids.has(id)) this.byId.delete(id);
    for (const sandbox of found) {
      const { id, workspace, task, state, engine, pendingHandoffs, lastUsed } = sandbox;
      const known = this.byId.get(id);
      if (workspace === undefined) continue;
      const recordedMs = lastRecordedMs(home, { id, workspace, task });
      if (known?.state !== state || known.recordedMs !== recordedMs) this.detailed.delete(id);
      const facts = { id, workspace, task, state, engine, pendingHandoffs, lastUsedMs: Number(lastUsed?.at ?? 0) };
      const agents = known?.state === state && known.agents.length > 0 ? known.agents : lastAgents(sandbox);
      const row = Object.assign(known ?? { samples: [] }, facts, { agents, recordedMs });
      this.byId.set(id, row);
      if (isSupervised(row) && !this.followed.has(id)) this.followed.set(id, this.follow(row));
    }
    this.onChange();
  }

  private watch(folder: string): void {
    if (this.watchers.has(folder)) return;
    const watcher = unless(['ENOENT', 'ENOTDIR', 'ENOSPC', 'EMFILE'], () => watch(folder, () => this.surveys.ask()));
    if (watcher)
      this.watchers.set(
        folder,
        watcher.on('error', () => this.watchers.delete(folder)),
      );
  }

  /** Resolves with the first answer, and goes on for as long as the sandbox has a supervisor. */
  private follow(row: Row): Promise<void> {
    const { signal } = this.closed;
    const answered = deferred<void>();
    const read = async (): Promise<void> => {
      for (; isSupervised(row) && this.byId.get(row.id) === row; await sleep(REDIAL_MS)) {
        let measured: Vitals | undefined;
        for await (const vitals of (await openFeed(this.context.home, row.id, 'vitals', {}, signal)) ?? []) {
          if (vitals.load?.at !== measured?.load?.at) {
            row.samples = [...row.samples, ...sampleOf(measured, vitals)].slice(-MAX_SAMPLES);
            measured = vitals;
          }
          this.take(row, vitals);
          answered.resolve();
        }
        this.take(Object.assign(row, { samples: [] }), undefined);
        answered.resolve();
        this.surveys.ask();
      }
    };
    // A supervisor of an earlier release has no such feed. It is asked again at a later survey.
    void read()
      .catch(() => undefined)
      .finally(() => {
        answered.resolve();
        this.followed.delete(row.id);
      });
    return answered.promise;
  }

  private take(row: Row, vitals: Vitals | undefined): void {
    const before = row.activity;
    if (row.vitals && vitals?.checkpoints !== row.vitals.checkpoints) this.detailed.delete(row.id);
    row.vitals = vitals;
    row.activity = mostUrgent(vitals?.agents ?? [])?.activity;
    row.pendingHandoffs = vitals?.handoffsWaiting ?? row.pendingHandoffs;
    this.onChange(before && row.activity !== before ? { row, before } : undefined);
  }
}

export function needsUser(row: Row): boolean {
  return row.activity === 'waiting' || row.pendingHandoffs > 0 || !!row.vitals?.offline || mishapOf(row) !== undefined;
}

/** In the background, nobody sees an agent fail or end. */
export function mishapOf({ state, vitals }: Row): 'failed' | 'exited' | undefined {
  const agents = state === 'background' ? (vitals?.agents ?? []) : [];
  if (agents.some(({ activity }) => activity === 'exited')) return 'exited';
  return agents.some(({ failed }) => failed) ? 'failed' : undefined;
}

function isSupervised({ state }: Row): boolean {
  return state === 'background' || state === 'foreground';
}

function lastRecordedMs(home: string, sandbox: SandboxIdentity): number | undefined {
  const path = timelineFile(checkpointsDir(home, workspaceId(sandbox)), sandbox.id);
  return unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => statSync(path).mtimeMs);
}

/** Rates need two measurements. */
function sampleOf(earlier: Vitals | undefined, { load, trafficBytes }: Vitals): Sample[] {
  if (!load || !earlier?.load) return [];
  const perSecond = (growth: number): number =>
    (Math.max(0, growth) * 1000) / Math.max(1, load.at - (earlier.load?.at ?? 0));
  return [
    {
      cpuPercent: perSecond(load.cpuMs - earlier.load.cpuMs) / 10,
      memoryBytes: load.memoryBytes,
      bytesPerSecond: perSecond(trafficBytes - earlier.trafficBytes),
    },
  ];
}

async function readDetails(context: Context, row: Row): Promise<Details> {
  const { id, workspace, task } = row;
  const { checkpointedChanges } = await import('./checkpoints/inspect.ts');
  const hasStore = existsSync(checkpointsDir(context.home, workspaceId(row)));
  const files = hasStore ? await checkpointedChanges(context, { id, workspace, task }) : [];
  if (row.vitals) return { files };
  const folder = sandboxDir(context.home, id);
  const usage = readUsage(folder);
  const said = readAgentLog(folder).findLast(({ kind }) => kind === 'message' || kind === 'error')?.text;
  return { files, said: said?.slice(0, 500), tokens: usage === DAMAGED ? undefined : usage?.total_tokens };
}
