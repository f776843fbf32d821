// Follows the agents of a sandbox, and reports what each does to the supervisor.
import { watch } from 'node:fs';
import type { Duplex } from 'node:stream';
import { agentNamed } from '../../agents/index.ts';
import { hasPrompt } from '../../agents/prompt.ts';
import type { AgentEvent, Follower } from '../../agents/types.ts';
import type { GuestEnd } from '../../link/guest-end.ts';
import type { AgentReport } from '../../link/protocol.ts';
import { type Activity, fitEntry } from '../../shared/activity.ts';
import { unless } from '../../shared/errors.ts';
import { writeLine } from '../../shared/json-lines.ts';
import { SCRATCH_DIR } from '../../shared/layout.ts';
import { PacedJob } from '../../shared/paced-job.ts';
import { paneOf, reportPane } from '../panes.ts';
import type { GuestAgent, Sandbox } from '../sandbox.ts';
import { ActivityTracker } from './tracker.ts';

/** What may wait for a supervisor that is away or slow. */
const MAX_UNSENT_REPORTS = 1000;
const MAX_UNSENT_BYTES = 16 << 20;
const PACING = { restMs: () => 25, idleRatio: 0 };

export class ActivityMonitor {
  private readonly sandbox: Sandbox;
  private readonly link: GuestEnd;
  private readonly watches = new Map<GuestAgent, AgentWatch>();
  private readonly unsent: AgentReport[] = [];
  private stream: Duplex | undefined;

  constructor(sandbox: Sandbox, link: GuestEnd) {
    this.sandbox = sandbox;
    this.link = link;
    // A pane's script writes a file there when its agent exits.
    unless(['ENOSPC', 'EMFILE'], () =>
      watch(SCRATCH_DIR, (_kind, name) => name?.endsWith('.status') && this.lookSoon()).unref(),
    );
  }

  /** Call it before the agent starts. */
  watch(agent: GuestAgent): AgentWatch {
    const known = this.watches.get(agent) ?? new AgentWatch(this.sandbox, agent, (report) => this.send(report));
    this.watches.set(agent, known);
    return known;
  }

  lookSoon(): void {
    for (const one of this.watches.values()) one.looks.ask();
  }

  /** Reports each pane's activity, changed or not. A supervisor that has just connected knows none. */
  reportAnew(): void {
    for (const agent of this.sandbox.agents) if (paneOf(this.sandbox, agent)) this.watch(agent).reportAnew();
  }

  /** Resolves once all that the agents have written is with the supervisor. */
  async finish(): Promise<void> {
    for (const one of this.watches.values()) one.follower?.catchUp();
    const { stream } = this;
    if (stream?.writable) await new Promise((resolve) => stream.once('close', resolve).resume().end());
  }

  private send(report: AgentReport): void {
    if (this.unsent.push(report) > MAX_UNSENT_REPORTS) this.unsent.shift();
    if (!this.link.connected) return;
    if (!this.stream?.writable) this.stream = this.link.open('/activity');
    if (this.stream.writableLength < MAX_UNSENT_BYTES)
      for (const it of this.unsent.splice(0)) writeLine(this.stream, it);
  }
}

export class AgentWatch {
  readonly looks: PacedJob;
  readonly follower: Follower | undefined;
  private readonly sandbox: Sandbox;
  private readonly agent: GuestAgent;
  private readonly send: (report: AgentReport) => void;
  private readonly tracker = new ActivityTracker();
  private reported: Activity | undefined;

  constructor(sandbox: Sandbox, agent: GuestAgent, send: (report: AgentReport) => void) {
    this.sandbox = sandbox;
    this.agent = agent;
    this.send = send;
    this.looks = new PacedJob((runAgainIn) => this.look().then(runAgainIn), 60_000, PACING);
    this.follower = agent.inside.follow?.(agent.place, (event) => this.hear(event));
  }

  reportAnew(): void {
    this.reported = undefined;
    this.looks.ask();
  }

  /** Call it before the agent starts in its pane. */
  beginInteractive(): void {
    const { name, args } = this.agent.place;
    const { promptSyntax } = agentNamed(name);
    this.tracker.expectsPrompt = promptSyntax !== undefined && hasPrompt(args, promptSyntax);
  }

  /** Counts a headless turn as work. The function that it returns ends that, and takes the turn's stdout. */
  beginHeadless(): (stdout: string) => void {
    const { tracker, sandbox, agent } = this;
    tracker.headlessTurns++;
    if (tracker.activity !== 'waiting') tracker.activity = 'working';
    this.report();
    return (stdout) => {
      this.follower?.catchUp();
      for (const entry of agent.inside.readOutput?.(stdout) ?? []) this.hear(entry);
      tracker.headlessTurns--;
      if (!paneOf(sandbox, agent)) tracker.see(undefined, performance.now());
      this.report();
      this.looks.ask();
    };
  }

  private hear(event: AgentEvent): void {
    this.tracker.hear(event, performance.now());
    if ('text' in event) {
      this.report();
      this.send({ agent: this.agent.place.name, ...event, text: fitEntry(event.text) });
    }
    this.looks.ask();
  }

  /** Gives the time until the next look. */
  private async look(): Promise<number> {
    const { tracker, sandbox, agent } = this;
    const pane = paneOf(sandbox, agent) && (await reportPane(sandbox, agent).catch(() => undefined))?.state;
    // The last entries of a turn must reach the supervisor before its end does.
    if (tracker.activity !== 'idle' && pane !== 'busy' && pane !== 'dialog') this.follower?.catchUp();
    tracker.see(pane, performance.now());
    this.report();
    return tracker.pauseMs(performance.now());
  }

  private report(): void {
    const { activity } = this.tracker;
    if (activity !== this.reported) this.send({ agent: this.agent.place.name, activity });
    this.reported = activity;
  }
}
