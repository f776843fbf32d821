import { appendFileSync } from 'node:fs';
import { MAX_NAMES } from '../../link/network.ts';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { SCRATCH_DIR } from '../../shared/layout.ts';

const PER_BLOCK = 250;

/** One loopback address for each name, so that a connection tells where it wants to go. None is ever reused. */
export class Names {
  /** Called for the first name that gets no address. */
  onFull: (() => void) | undefined;
  private readonly file: string;
  private readonly addresses = new Map<string, string>();
  private readonly names = new Map<string, string>();

  /** Clients remember addresses, so a guest that restarts reads back those already given out. */
  constructor(file = `${SCRATCH_DIR}/names`) {
    this.file = file;
    for (const name of readText(file)?.split('\n') ?? []) if (name) this.assign(name);
  }

  /** `undefined` once the table is full. */
  addressOf(name: string): string | undefined {
    if (this.addresses.has(name)) return this.addresses.get(name);
    if (this.addresses.size >= MAX_NAMES) {
      this.onFull?.();
      this.onFull = undefined;
      return undefined;
    }
    unless(['ENOSPC', 'ENOENT'], () => appendFileSync(this.file, `${name}\n`));
    return this.assign(name);
  }

  at(address: string): string | undefined {
    return this.names.get(address);
  }

  private assign(name: string): string {
    const index = this.addresses.size;
    const address = `127.64.${Math.floor(index / PER_BLOCK)}.${(index % PER_BLOCK) + 1}`;
    this.addresses.set(name, address);
    this.names.set(address, name);
    return address;
  }
}
