import { join } from 'node:path';
import { removeMountPoints } from '../../engines/mount-points.ts';
import type { Context } from '../../host/context.ts';
import type { RunPlace } from '../../plan/types.ts';
import { countAside } from '../../protection/set-aside.ts';
import { saveBaseline, storedBaseline, takeBaseline } from '../../protection/watch/baseline.ts';
import type { InspectorListener } from '../../protection/watch/inspector.ts';
import { Inspector } from '../../protection/watch/inspector.ts';
import { PathWatcher } from '../../protection/watch/path-watcher.ts';
import { headNotice } from '../../protection/watch/report.ts';
import { type GuardState, guardStateOf, HeldRoots, relocate } from '../../protection/watch/roots.ts';
import { errorMessage } from '../../shared/errors.ts';
import { PacedJob } from '../../shared/paced-job.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, shellWord } from '../../shared/text.ts';
import type { Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';
import { noteVenv } from '../../workspace/venv.ts';
import type { ControlReply, ControlRequest } from '../control/protocol.ts';
import type { CrashedRun } from '../recovery/crashed-run.ts';
import type { Session } from '../session.ts';
import { guardSpellings } from './spellings.ts';

const CHECK_EVERY_MS = 3000;
/** On a case-insensitive disk, a write through another spelling of a directory may raise no file system event. */
const CHECK_EXPOSED_EVERY_MS = 500;
const SWEEP_EVERY_MS = 5000;
const NEW_VENV =
  '.venv was made during this run, and later runs keep using it. If it fails on the host, make it anew there: the sandbox then gets one of its own.';

/** Watches for what mounts cannot prevent, and reports at exit. */
export function protectionService(session: Session): void {
  const { guards } = session.plan;
  if (guards) new ProtectionService(session, guards).start();
}

class ProtectionService {
  private readonly session: Session;
  private readonly roots: HeldRoots;
  private readonly check = new PacedJob(() => this.attempt(() => this.checkNow()), CHECK_EVERY_MS);
  private readonly sweep = new PacedJob(() => this.attempt(() => this.sweepNow()), SWEEP_EVERY_MS);
  private guardState: GuardState;
  private watch: { inspector: Inspector; onChange: PathWatcher; onStaging: PathWatcher };
  private hasStopped = false;

  constructor(session: Session, guards: Guards) {
    const { plan, context, adopted } = session;
    const baseline = adopted ? storedBaseline(plan.runDir) : takeBaseline(context.env, guards, plan.workspace.path);
    if (!baseline) throw new Error('the record of what the guards found at launch is gone');
    // A task can write only to what the operator has mounted beside its copy.
    if (plan.sandbox.task !== undefined) baseline.relocated ??= { guards, workspace: undefined };
    if (!adopted) saveBaseline(plan.runDir, baseline);
    this.session = session;
    this.guardState = guardStateOf(guards, baseline, plan.workspace.path);
    this.roots = new HeldRoots(baseline);
    this.watch = this.startWatch();
  }

  start(): void {
    const { session } = this;
    session.checkWorkspace = () => this.followMoves();
    session.handlers.restore = (request) => this.restore(request);
    session.beforeFirstCommand.push(async () => {
      if (!session.adopted) await guardSpellings(session, this.guardState);
      if (!this.guardState.baseline.exposed?.length) return;
      this.check.hurry(CHECK_EXPOSED_EVERY_MS);
      this.sweep.hurry(SWEEP_EVERY_MS);
    });
    session.afterStop(() => this.finish());
    if (!session.adopted) return;
    this.checkNow();
    this.sweep.ask();
  }

  private startWatch(): ProtectionService['watch'] {
    const { plan } = this.session;
    const { guards, workspace } = this.guardState;
    const inspector = new Inspector(this.guardState, { ...plan, workspace: plan.workspace.path }, this.operator());
    const onChange = new PathWatcher(inspector.watched, guards.roots, () => this.check.ask());
    // The host's git runs a nested repository's config only once it is staged, so a change of an index starts a sweep.
    const staged = guards.gitFolders.flatMap((folder) => ['index', 'rebase-merge'].map((name) => join(folder, name)));
    const firstRepository = workspace ? [join(workspace, '.git')] : [];
    const onStaging = new PathWatcher([...staged, ...firstRepository], guards.roots, () => this.sweep.ask());
    onChange.refresh();
    onStaging.refresh();
    return { inspector, onChange, onStaging };
  }

  private operator(): InspectorListener {
    const { session } = this;
    const teller = (way: 'warn' | 'alarm') => (text: string) =>
      this.hasStopped ? session.reportingContext('protection').log.warn(text) : session[way]('protection', text);
    return {
      warn: teller('warn'),
      alarm: teller('alarm'),
      exposed() {
        session.cutOff.abort();
        return "The sandbox's traffic is cut.";
      },
      protectAgain: (path, protection) => {
        const places = session.plan.mounts.flatMap((mount) =>
          mount.kind === 'bind' && !mount.readOnly && isWithin(mount.source, path)
            ? [mount.target + path.slice(mount.source.length)]
            : [],
        );
        const remount = (place: string): boolean =>
          session.remount(place, protection, untrusted.statAt(path)?.kind === 'folder');
        return this.hasStopped || (places.length > 0 && [...new Set(places)].every(remount));
      },
    };
  }

  private checkNow(): void {
    this.followMoves();
    this.watch.onChange.refresh();
    this.watch.inspector.check();
  }

  private sweepNow(): Promise<void> {
    this.followMoves();
    this.watch.onStaging.refresh();
    return this.watch.inspector.sweep();
  }

  /** Follows a guarded directory that was moved. If that is the workspace, the sandbox ends, since its id comes from the path. */
  private followMoves(): void {
    const moves = this.roots.moves();
    if (moves.length === 0) return;
    const { session } = this;
    const before = this.guardState.workspace;
    this.closeTriggers();
    this.guardState = relocate(this.guardState, moves);
    this.watch = this.startWatch();
    const { workspace, baseline } = this.guardState;
    if (before && workspace !== before) {
      const what = workspace ? `moved to ${workspace}. Run sandy there` : 'deleted';
      session.end(printable(`The sandbox has ended, since its workspace ${before} was ${what}.`));
    }
    void this.attempt(() => saveBaseline(session.plan.runDir, baseline));
  }

  /** The supervisor writes the files itself, synchronously, so that its own watch does not set them aside again. */
  private restore({ changes }: ControlRequest<'restore'>): ControlReply<'restore'> {
    for (const { path, mode, base64 } of changes)
      this.watch.inspector.accept(path, mode ? { mode, bytes: Buffer.from(base64 ?? '', 'base64') } : undefined);
    saveBaseline(this.session.plan.runDir, this.guardState.baseline);
    this.checkNow();
    return {};
  }

  private async finish(): Promise<void> {
    this.closeTriggers();
    await Promise.all([this.check.stop(), this.sweep.stop()]);
    this.hasStopped = true;
    this.followMoves();
    this.closeTriggers();
    this.roots.close();
    this.session.guardState = this.guardState;
    const { plan } = this.session;
    await closeUp(
      this.session.reportingContext('protection'),
      plan,
      this.watch.inspector,
      this.guardState,
      plan.guest.env.SANDY_VENV_OVERLAY_ACTIVE === undefined,
    );
  }

  private closeTriggers(): void {
    this.watch.onChange.close();
    this.watch.onStaging.close();
  }

  private async attempt(job: () => void | Promise<void>): Promise<void> {
    try {
      await job();
    } catch (error) {
      this.session.warn('protection', `The watch on protected paths failed: ${errorMessage(error)}`);
    }
  }
}

export async function protectionAfterCrash(context: Context, place: RunPlace, crashed: CrashedRun): Promise<void> {
  const { guardState, endedMs, hadVenvOverlay } = crashed;
  if (!guardState) return;
  const warn = (text: string): void => context.log.warn(text);
  const operator = { warn, alarm: warn, exposed: () => 'That run has ended.', protectAgain: () => true };
  const inspector = new Inspector(guardState, { ...place, workspace: place.workspace.path, endedMs }, operator);
  await closeUp(context, place, inspector, guardState, !hadVenvOverlay);
}

/** The report goes straight to the log, so that a flood of earlier warnings cannot crowd it out. */
async function closeUp(
  { log, env }: Context,
  place: RunPlace,
  inspector: Inspector,
  { baseline, workspace }: GuardState,
  sharesVenv: boolean,
): Promise<void> {
  try {
    for (const text of await inspector.finish()) log.warn(text);
    if (!workspace) return;
    for (const text of headNotice(env, workspace, baseline)) log.warn(text);
    const aside = inspector.hasSetAside ? countAside(place.sandboxDir) : 0;
    if (aside > 0)
      log.warn(`Changes that are set aside: ${aside}. To review them, run in ${shellWord(workspace)}: sandy --accept`);
    if (sharesVenv && noteVenv(place.sandboxDir, workspace, baseline.startedMs)) log.info(NEW_VENV);
  } finally {
    const isInPlace = workspace === place.workspace.path || place.sandbox.task !== undefined;
    for (const path of isInPlace ? removeMountPoints(place) : [])
      log.detail(env.SANDY_DEBUG_CLEANUP === '1' ? 0 : 2, `Removed the mount point ${path}`);
  }
}
