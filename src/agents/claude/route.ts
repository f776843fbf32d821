// A Claude Code on this machine, through its inbox socket.

import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { identify } from '../../host/process-identity.ts';
import { connectTo } from '../../host/unix-socket.ts';
import { errorMessage, ifExists, unless } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { noSuchTarget, PeerError, tooLarge } from '../delivery/failure.ts';
import { characters, frame, MAX_BODY_CHARACTERS } from '../delivery/frame.ts';
import { type DeliveryRoute, STALE } from '../delivery/types.ts';

interface Session {
  pid: number;
  record: JsonObject;
  socket: string;
  alive: boolean;
  /** Absent when it cannot be reached. */
  generation?: string;
}

const MAX_RECORDS = 4096;
const MAX_RECORD_BYTES = 1 << 20;

export const route: DeliveryRoute = {
  name: 'claude',
  prefix: '',

  async list(context, { all }) {
    return sessions(context)
      .filter(({ generation }) => generation || all)
      .map(({ pid, record: { name, status, cwd, kind, version, tmux }, socket, alive, generation }) => ({
        ...{ agent: 'claude', pid, name: name ?? null, status, cwd, kind, version, tmux: tmux ?? null, socket, alive },
        reachable: generation !== undefined,
        staleReason: generation ? undefined : alive ? 'socket_unverified' : 'process_gone',
        targetGeneration: generation ?? null,
      }));
  },

  async resolve(context, { to }) {
    const [found, ...others] = sessions(context).filter(
      ({ pid, record, generation }) =>
        generation && (String(pid) === to || String(record.name ?? '').toLowerCase() === to.toLowerCase()),
    );
    const forPath = to.includes('/') ? `For a workspace's sandbox, write --to sandy:${to}` : undefined;
    if (!found) throw noSuchTarget(`No running Claude Code has the name or pid "${to}".`, forPath);
    if (others.length > 0)
      throw new PeerError('ambiguous_target', `Several sessions are named "${to}".`, 'Give the pid.', { exitCode: 2 });
    const shown = { target: { pid: found.pid, name: found.record.name ?? null } };
    return { route: 'claude', id: String(found.pid), generation: found.generation ?? null, shown };
  },

  compose(message) {
    // Claude Code adds a warning of its own about where a message comes from.
    const text = [frame(message, { warnOfOrigin: false }), ...(message.postscript ? [message.postscript] : [])].join(
      '\n',
    );
    if (characters(text) > MAX_BODY_CHARACTERS) throw tooLarge('a million characters, with its frame');
    return text;
  },

  async deliver(context, _address, target, message, deadline) {
    const current = (): Session | undefined =>
      sessions(context).find(({ generation }) => generation === target.generation);
    const line = `${JSON.stringify({ type: 'user', message: { role: 'user', content: this.compose(message) } })}\n`;
    const path = current()?.socket;
    if (!path) return STALE;
    const socket = await deadline.race(connectTo(path), 10_000).catch(errorMessage);
    if (typeof socket !== 'object')
      return {
        outcome: 'refused',
        reason: 'native_submission_refused',
        error: `Its inbox did not answer: ${socket ?? 'timed out'}`,
      };
    try {
      // The same process held the same socket before and after the connection was made.
      if (!current()) return STALE;
      const written = await deadline.race(
        new Promise<boolean>((resolve) => socket.write(line, (error) => resolve(!error))),
      );
      if (!written) return { outcome: 'unknown' };
      await deadline.race(new Promise((resolve) => socket.end().resume().once('close', resolve)), 2000);
      return { outcome: 'submitted', shown: { status: 'posted', submitted: true } };
    } finally {
      socket.destroy();
    }
  },
};

function sessions({ env, userHome }: Context): Session[] {
  const folder = join(env.CLAUDE_CONFIG_DIR || env.ANTHROPIC_CONFIG_DIR || join(userHome, '.claude'), 'sessions');
  const names = namesIn(folder)
    .filter((name) => /^\d+\.json$/.test(name))
    .slice(0, MAX_RECORDS);
  return names.flatMap((name) => {
    const stats = lstatSync(join(folder, name), { throwIfNoEntry: false });
    const record =
      stats?.isFile() && stats.size <= MAX_RECORD_BYTES
        ? parseObject(ifExists(() => readFileSync(join(folder, name), 'utf8')))
        : undefined;
    const pid = Number.parseInt(name, 10);
    if (record?.pid !== pid || pid < 2 || typeof record.messagingSocketPath !== 'string') return [];
    const socket = record.messagingSocketPath;
    const birth = identify(pid);
    const node = birth ? unless(['ENOENT', 'ENOTDIR', 'EACCES'], () => lstatSync(socket)) : undefined;
    const isItsOwn = node?.isSocket() && node.uid === process.getuid?.() && listensAt(pid, socket);
    const evidence = node && ['claude', PLATFORM.name, hostname(), folder, birth, socket, node.dev, node.ino];
    return [
      {
        pid,
        record,
        socket,
        alive: birth !== undefined,
        generation: isItsOwn ? `tg1:${sha256(JSON.stringify(evidence))}` : undefined,
      },
    ];
  });
}

/** Node cannot ask a connection for its peer. Linux can at least show that this process alone listens at the path. */
function listensAt(pid: number, path: string): boolean {
  if (!PLATFORM.hasProcfs) return true;
  const vanishing = ['ENOENT', 'EACCES', 'ESRCH'];
  const table = unless(vanishing, () => readFileSync(`/proc/${pid}/net/unix`, 'utf8')) ?? '';
  const listeners = [...table.matchAll(/^\S+ \S+ \S+ 00010000 \S+ \S+ +(\d+) (.*)$/gm)].filter(
    ([, , bound]) => bound === path,
  );
  const held = (unless(vanishing, () => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) =>
    unless(vanishing, () => readlinkSync(`/proc/${pid}/fd/${fd}`)),
  );
  return listeners.length > 0 && listeners.every(([, inode]) => held.includes(`socket:[${inode}]`));
}
