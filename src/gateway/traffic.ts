import type { Socket } from 'node:net';
import { reset } from '../link/splice.ts';
import { printable } from '../shared/text.ts';
import type { HostTraffic } from '../store/schemas/unchecked.ts';
import { failureReason, Refusal } from './failure.ts';

/** A connection as the sandbox asked for it. The host may be any text. */
export interface Attempt {
  host: string;
  port: number;
  viaConnect?: boolean;
}

interface Listeners {
  log(line: string): void;
  refused(attempt: { host: string; port: number }, reason: string): void;
  logAllowed: boolean;
}

const MAX_HOSTS = 2000;
const OVERFLOW = { host: '(others)', port: 0 };

/** Counts and logs each decision. */
export class Traffic {
  private readonly listeners: Listeners;
  private readonly hosts = new Map<string, HostTraffic>();
  private readonly open = new Map<Socket, HostTraffic>();

  constructor(listeners: Listeners) {
    this.listeners = listeners;
  }

  reached(attempt: Attempt, socket: Socket): void {
    const row = this.row(attempt);
    const isNew = row.connections++ === 0 || row.host === OVERFLOW.host;
    if (isNew && this.listeners.logAllowed) this.listeners.log(`allow :${attempt.port} ${attempt.host}`);
    this.open.set(socket, row);
    socket.once('close', () => {
      this.open.delete(socket);
      addBytes(row, socket);
    });
  }

  failed(attempt: Attempt, error: unknown): void {
    const row = this.row(attempt);
    const host = shown(attempt.host);
    const refused = error instanceof Refusal;
    row[refused ? 'refused' : 'failed']++;
    row.reason = printable(failureReason(error)).slice(0, 500);
    const what = attempt.viaConnect ? `CONNECT ${host}:${attempt.port}` : `:${attempt.port} ${host}`;
    this.listeners.log(`${refused ? 'deny' : 'fail'} ${what} (${row.reason})`);
    if (refused) this.listeners.refused({ host, port: attempt.port }, row.reason);
  }

  /** For a limit that ends a connection which has no host to count it under. */
  dropped(reason: string): void {
    this.listeners.log(`a connection was dropped (${reason})`);
  }

  /** Open connections count with what they have carried so far. */
  snapshot(): HostTraffic[] {
    const copies = new Map([...this.hosts.values()].map((row) => [row, { ...row }]));
    for (const [socket, row] of this.open) addBytes(copies.get(row) as HostTraffic, socket);
    return [...copies.values()];
  }

  /** With a reset, so that no server takes what it has got for the whole. */
  closeAll(): void {
    for (const socket of this.open.keys()) reset(socket);
  }

  private row(attempt: Attempt): HostTraffic {
    const host = shown(attempt.host);
    const fits = this.hosts.size < MAX_HOSTS || this.hosts.has(`${host} ${attempt.port}`);
    const where = fits ? { host, port: attempt.port } : OVERFLOW;
    const key = `${where.host} ${where.port}`;
    const counts = { connections: 0, refused: 0, failed: 0, bytes_sent: 0, bytes_received: 0, reason: null };
    const row = this.hosts.get(key) ?? { ...where, ...counts };
    this.hosts.set(key, row);
    return row;
  }
}

function shown(host: string): string {
  return host.slice(0, 253).replace(/[^\w.:-]/g, '?');
}

function addBytes(row: HostTraffic, socket: Socket): void {
  row.bytes_sent += socket.bytesWritten ?? 0;
  row.bytes_received += socket.bytesRead;
}
