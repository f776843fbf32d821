// Starting a sandbox takes about as long as planning it, and most plans equal the one before. So the engine starts from
// the last run's plan while the new one is made. Until that is confirmed nobody reads the link, so the guest gets no
// order and no secret, and nothing but sandy's own code runs inside.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { type Config, isKeyName, KEYS } from '../config/keys.ts';
import { engineNamed, wantedEngine } from '../engines/index.ts';
import { pathsBehind, removeMountPoints } from '../engines/mount-points.ts';
import type { RunningSandbox } from '../engines/types.ts';
import type { RunStamp } from '../facts/index.ts';
import type { Context } from '../host/context.ts';
import { enginePlanOf, restamp } from '../plan/engine-plan.ts';
import type { EnginePlan, Plan } from '../plan/types.ts';
import { errorMessage } from '../shared/errors.ts';
import { readRecord, removeTree, replaceFile } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { parseObject } from '../shared/json.ts';
import { FULL_VERSION, GUEST_HASH } from '../shared/release.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { IN_SANDBOX, lockDir, runDir, sandboxDir } from '../store/layout.ts';
import { type Lock, tryLock } from '../store/lock.ts';
import type { LastStartRecord } from '../store/schemas/unchecked.ts';
import * as untrusted from '../untrusted/index.ts';
import { markStarting, removeRunFolders } from './run-record.ts';

/** A sandbox that was started before its plan was known. It holds the sandbox's lock. */
export class HeadStart {
  readonly lock: Lock;
  private readonly context: Context;
  private readonly engine: string;
  private readonly plan: EnginePlan;
  /** Of the host's files behind the mounts, from before the engine mounted them. */
  private readonly identities: Map<string, string | undefined>;
  private readonly waiting: Duplex[] = [];
  private accept = (connection: Duplex): void => void this.waiting.push(connection.on('error', () => undefined));
  private sandbox: RunningSandbox | undefined;

  private constructor(
    context: Context,
    engine: string,
    plan: EnginePlan,
    identities: HeadStart['identities'],
    lock: Lock,
  ) {
    this.context = context;
    this.engine = engine;
    this.plan = plan;
    this.identities = identities;
    this.lock = lock;
  }

  /** `undefined` unless the last run had these settings, and its sandbox can start with nothing built or created. */
  static async begin(
    context: Context,
    sandbox: SandboxIdentity,
    config: Config,
    stamp: RunStamp,
  ): Promise<HeadStart | undefined> {
    const { home, log } = context;
    const decline = (reason: string): undefined => void log.step(`No head start: ${reason}`);
    const folder = sandboxDir(home, sandbox.id);
    const engine = wantedEngine({ engine: config.SANDY_ENGINE, sandboxDir: folder });
    const last = parseObject(readRecord(join(folder, IN_SANDBOX.lastStart))) as LastStartRecord | undefined;
    if (!engine || !last) return undefined;
    if (last.key !== keyOf(context, sandbox, config, engine, last))
      return decline('the settings or sandy have changed');
    const plan = restamp(JSON.parse(last.plan), stamp);
    const identities = new Map(pathsBehind(plan).map((path) => [path, untrusted.inodeAt(path)]));
    // Otherwise the engine would make a mount point or a source, in the user's workspace and on a guess.
    const changed = [...identities.keys()].find(
      (path, index) => last.kinds[index] === '?' || last.kinds[index] !== kindLetter(identities.get(path)),
    );
    if (changed) return decline(`${changed} is missing, or of another kind`);
    const lock = await tryLock(lockDir(home, sandbox.id));
    if (!('release' in lock)) return undefined;
    // A run has come and crashed since the caller looked, and the usual start sweeps up after it.
    if (existsSync(runDir(home, sandbox.id))) return void lock.release();
    const headStart = new HeadStart(context, engine, plan, identities, lock);
    await headStart.start().catch((error) => decline(errorMessage(error)));
    if (headStart.sandbox) return headStart;
    await headStart.abandon();
    return undefined;
  }

  /** Whether the engine would be told exactly the same for this plan. */
  fits(plan: Plan, engine: string): boolean {
    return engine === this.engine && JSON.stringify(enginePlanOf(plan)) === JSON.stringify(this.plan);
  }

  /**
   * Hands the sandbox over, with its link. Call it once the guards have taken their baseline. If a mounted file has been
   * replaced since the start, the sandbox is ended instead.
   */
  async take(accept: (link: Duplex) => void): Promise<RunningSandbox | undefined> {
    const replaced = [...this.identities.keys()].find((path) => untrusted.inodeAt(path) !== this.identities.get(path));
    if (replaced) {
      this.context.log.step(`Starting anew, since ${replaced} was replaced`);
      await this.end();
    }
    const { sandbox } = this;
    this.sandbox = undefined;
    this.accept = accept;
    for (const connection of this.waiting.splice(0)) if (!connection.destroyed) accept(connection);
    return sandbox;
  }

  /** Ends the sandbox, unless it was taken. */
  async end(): Promise<void> {
    const { sandbox } = this;
    if (!sandbox) return;
    this.sandbox = undefined;
    await sandbox.remove();
    for (const connection of this.waiting.splice(0)) connection.destroy();
    removeMountPoints(this.plan);
  }

  /** Takes back all that `begin` did. */
  async abandon(): Promise<void> {
    try {
      await this.end();
      removeMountPoints(this.plan);
      removeRunFolders(this.plan.home, this.plan.sandbox.id);
    } finally {
      this.lock.release();
    }
  }

  private async start(): Promise<void> {
    const { context, plan } = this;
    const engine = engineNamed(context, this.engine);
    markStarting(plan, engine.name);
    this.sandbox = await engine.startIfPrepared?.(plan, (connection) => this.accept(connection));
    if (this.sandbox) context.log.step(`Started the sandbox on ${engine.name} from the last run's plan`);
  }
}

/** Lets the next launch have a head start. */
export function rememberStart(context: Context, plan: Plan, config: Config, engine: string): void {
  const path = join(plan.sandboxDir, IN_SANDBOX.lastStart);
  // An image with others' programs must not run under stale guards, and no real network is opened on a guess.
  if (plan.image.project || plan.image.skillPacks.length > 0 || plan.network.mode === 'off') {
    removeTree(path);
    return;
  }
  const kinds = pathsBehind(plan).map(untrusted.inodeAt).map(kindLetter).join('');
  const stored = { plan: JSON.stringify(enginePlanOf(plan)), kinds };
  const record: LastStartRecord = { key: keyOf(context, plan.sandbox, config, engine, stored), ...stored };
  replaceFile(path, JSON.stringify(record));
}

function kindLetter(identity: string | undefined): string {
  return identity?.startsWith('folder:') ? 'd' : identity?.startsWith('file:') ? 'f' : '?';
}

/** It covers the stored plan too, so a damaged one is never used. */
function keyOf(
  { home }: Context,
  sandbox: SandboxIdentity,
  { SANDY_VERBOSE: _, ...config }: Config,
  engine: string,
  { plan, kinds }: Omit<LastStartRecord, 'key'>,
): string {
  const isSecret = (name: string): boolean => isKeyName(name) && KEYS[name].type.name === 'secret';
  const settings = Object.entries(config).map(([name, value]) => [name, isSecret(name) ? Boolean(value) : value]);
  return sha256(
    JSON.stringify([FULL_VERSION, GUEST_HASH, home, sandbox, process.getuid?.(), engine, settings, plan, kinds]),
  );
}
