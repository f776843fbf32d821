import { appendFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { IN_SANDBOX } from '../store/layout.ts';

const MAX_LOG_BYTES = 4 << 20;
const MAX_LINE = 700;

/** `proxy.log`, in the format that the bash sandy's proxy wrote. */
export class EgressLog {
  readonly path: string;
  private bytes: number;

  /** A new launch empties the file. With `carryOn`, a supervisor that takes over appends to it. */
  constructor(sandboxDir: string, carryOn: boolean) {
    this.path = join(sandboxDir, IN_SANDBOX.egressLog);
    writeFileSync(this.path, '', { flag: carryOn ? 'a' : 'w', mode: 0o600 });
    this.bytes = statSync(this.path).size;
  }

  write(text: string): void {
    if (this.bytes >= MAX_LOG_BYTES) return;
    const nearlyFull = this.bytes + 8 * MAX_LINE >= MAX_LOG_BYTES;
    const time = new Date().toISOString().slice(0, 19).replaceAll('-', '/').replace('T', ' ');
    const said = nearlyFull ? 'the log is full; sandy --egress still counts' : printable(text).slice(0, MAX_LINE);
    const line = `${time} sandy-proxy: ${said}\n`;
    this.bytes = nearlyFull ? MAX_LOG_BYTES : this.bytes + Buffer.byteLength(line);
    // A full disk must not take the network down with it.
    unless(['ENOSPC', 'EDQUOT', 'ENOENT'], () => appendFileSync(this.path, line));
  }
}
