import { lookup } from 'node:dns/promises';
import { errorCode } from '../shared/errors.ts';
import { type Host, parseHost } from './endpoint.ts';
import { ownRanges, type Range } from './ranges.ts';

/** Long enough for a burst of connections, and short enough to follow a laptop onto another network. */
const FRESH_MS = 2000;
const MAX_LOOKUPS = 1024;

/** Asks the system for addresses. Every use of an answer is checked anew, so keeping one opens nothing. */
export class Resolver {
  private readonly lookups = new Map<string, Promise<string[]>>();
  private own: Range[] | undefined;

  async resolve({ kind, text }: Host): Promise<string[]> {
    if (kind === 'address') return [text];
    if (text === 'localhost') return ['127.0.0.1', '::1'];
    return this.lookups.get(text) ?? this.lookUp(text);
  }

  ownRanges(): Range[] {
    if (!this.own) {
      this.own = ownRanges();
      setTimeout(() => {
        this.own = undefined;
      }, FRESH_MS).unref();
    }
    return this.own;
  }

  /** A look-up cannot be cancelled, so their number has a cap. */
  private lookUp(name: string): Promise<string[]> {
    if (this.lookups.size >= MAX_LOOKUPS) throw new Error(`${MAX_LOOKUPS} names are being resolved already`);
    const found = addressesOf(name);
    const forget = (): boolean => this.lookups.delete(name);
    this.lookups.set(name, found);
    found.then(() => setTimeout(forget, FRESH_MS).unref(), forget);
    return found;
  }
}

async function addressesOf(name: string): Promise<string[]> {
  const found = await lookup(name, { all: true }).catch((error) => {
    throw new Error(`the name did not resolve: ${errorCode(error)}`);
  });
  const addresses = found.flatMap(({ address }) => parseHost(address)?.text ?? []);
  if (addresses.length === 0) throw new Error('the name has no usable address');
  return addresses;
}
