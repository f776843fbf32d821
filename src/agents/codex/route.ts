// A Codex thread on this machine, through `codex queue`.

import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { fromCwd, userPath } from '../../host/context.ts';
import { identify } from '../../host/process-identity.ts';
import { ifExists } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { run } from '../../shared/run.ts';
import { runBefore } from '../delivery/deadline.ts';
import { noSuchTarget, PeerError, tooLarge } from '../delivery/failure.ts';
import { frame } from '../delivery/frame.ts';
import { type DeliveryRoute, isSameRecipient, STALE } from '../delivery/types.ts';

interface CodexAddress {
  codexHome?: string;
  codexBin?: string;
  /** Queue for a thread that no Codex has open. */
  allowInactive?: boolean;
}

const THREAD = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:\.lock|\.jsonl)?$/;
const MAX_BYTES = 32 << 10;

export const route: DeliveryRoute<CodexAddress> = {
  name: 'codex',
  prefix: 'codex:',

  async list(context, options) {
    const { path: codexHome } = homeOf(context, options);
    const saved = threadsIn(join(codexHome, 'sessions'));
    const rows = [...new Map([...threadsIn(join(codexHome, 'thread-writer-locks')), ...saved])].map(
      async ([id, file]) => ({
        ...{ agent: 'codex', id, updatedAt: ifExists(() => statSync(file).mtime.toISOString()), codexHome },
        alive: (await writersOf(codexHome, id)).length > 0,
        targetGeneration: null,
      }),
    );
    return (await Promise.all(rows)).filter(({ alive }) => alive || options.all);
  },

  async resolve(context, address, deadline) {
    const id = address.to.slice(this.prefix.length).toLowerCase();
    const home = homeOf(context, address);
    const writers = THREAD.exec(id)?.[1] === id ? await writersOf(home.path, id) : [];
    if (writers.length === 0 && !threadsIn(join(home.path, 'sessions')).has(id))
      throw noSuchTarget(`${home.path} has no thread ${id}.`);
    if (writers.length > 1)
      throw new PeerError('multiple_live_writers', 'Several processes are writing that thread.', 'Close all but one.');
    if (writers.length === 0 && !address.allowInactive) {
      throw new PeerError(
        'inactive_queue_requires_opt_in',
        'No Codex has that thread open.',
        'To queue it for later, add --allow-inactive-codex-home.',
      );
    }
    if (
      context.env.CODEX_SQLITE_HOME ||
      /^\s*["']?sqlite_home["']?\s*=/m.test(readText(join(home.path, 'config.toml')) ?? '')
    ) {
      throw new PeerError(
        'codex_storage_unverified',
        "Codex's queue may lie outside its home.",
        'Unset CODEX_SQLITE_HOME and sqlite_home.',
      );
    }
    const { stdout, complaint } = await runBefore(deadline, [programOf(context, address), '--version'], {
      ...context.env,
      CODEX_HOME: home.path,
    });
    deadline.signal.throwIfAborted();
    if (!/^codex-cli \d+\.\d+\.\d+/.test(stdout ?? '')) {
      throw new PeerError(
        'native_version_unavailable',
        `codex --version gave no version. ${complaint}`,
        'Name the program with --codex-bin.',
      );
    }
    const shown = {
      target: { agent: 'codex', id },
      codexHome: home.path,
      codexHomeResolution: home.how,
      status: 'validated',
      submitted: false,
      consumptionConfirmed: false,
    };
    // No generation: a later process may be the one that takes a queued message.
    return { route: 'codex', id, generation: null, context: sha256(JSON.stringify([home.path, writers])), shown };
  },

  compose(message) {
    const text = frame(message, { warnOfOrigin: true });
    if (Buffer.byteLength(text) > MAX_BYTES) throw tooLarge('32 KiB, with its frame');
    return text;
  },

  async deliver(context, address, target, message, deadline) {
    const current = await this.resolve(context, address, deadline).catch(() => undefined);
    if (!current || !isSameRecipient(current, target))
      return { ...STALE, reason: 'writer_evidence_changed_before_queue' };
    const argv = [
      programOf(context, address),
      'queue',
      '--thread',
      target.id,
      `--message=${this.compose(message)}`,
    ] as const;
    const { stdout, complaint, notStarted } = await runBefore(deadline, argv, {
      ...context.env,
      CODEX_HOME: homeOf(context, address).path,
    });
    const [, queueId, thread] = /^Queued message ([\w-]{1,128}) for thread ([\w-]+)\.\n$/.exec(stdout ?? '') ?? [];
    if (thread === target.id) return { outcome: 'submitted', shown: { status: 'queued', submitted: true, queueId } };
    return {
      outcome: notStarted ? 'refused' : 'unknown',
      error: complaint,
      shown: { status: undefined, submitted: notStarted ? false : undefined },
    };
  },
};

/** A relative path starts at the caller's directory, though the program runs elsewhere. */
function programOf(context: Context, { codexBin = 'codex' }: CodexAddress): string {
  return codexBin.includes('/') ? fromCwd(context, codexBin) : codexBin;
}

function homeOf(context: Context, { codexHome }: CodexAddress): { path: string; how: string } {
  const { env } = context;
  const how = codexHome ? 'explicit' : env.CODEX_HOME ? 'environment' : 'default';
  return { path: userPath(context, codexHome || env.CODEX_HOME || '~/.codex'), how };
}

/** Each thread that has a file below the folder, with that file. */
function threadsIn(folder: string): Map<string, string> {
  const names = ifExists(() => readdirSync(folder, { recursive: true, encoding: 'utf8' })) ?? [];
  return new Map(
    names.flatMap(
      (name) =>
        THREAD.exec(name)
          ?.slice(1)
          .map((id): [string, string] => [id, join(folder, name)]) ?? [],
    ),
  );
}

/** The processes that hold the thread's lock. */
async function writersOf(home: string, id: string): Promise<string[]> {
  const lock = join(home, 'thread-writer-locks', `${id}.lock`);
  if (!existsSync(lock)) return [];
  const pids = PLATFORM.hasProcfs
    ? [...(readText('/proc/locks') ?? '').matchAll(/^\d+: \w+ +\w+ +WRITE (\d+) \w+:\w+:(\d+) /gm)].flatMap(
        ([, pid, inode]) => (Number(inode) === statSync(lock).ino ? [pid] : []),
      )
    : (await run(['/usr/sbin/lsof', '-t', '--', lock], { env: {}, timeoutMs: 5000 })).stdout.split('\n');
  return [...new Set(pids)].flatMap((pid) => identify(Number(pid)) ?? []);
}
