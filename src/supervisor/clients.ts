import { Duplex } from 'node:stream';
import { poll } from '../shared/waiting.ts';

/** How long a command that has just been ended may take to close its connection. */
const SETTLE = { timeoutMs: 1000, everyMs: 20 };

/** Who uses a sandbox through its control socket: running commands, and handles of the library. */
export class Clients {
  /** Runs when the last client has left. */
  onLastLeft: (() => Promise<void>) | undefined;
  private readonly commands = new Set<Duplex>();
  private readonly holds = new Set<Duplex>();

  get isEmpty(): boolean {
    return this.commands.size + this.holds.size === 0;
  }

  addCommand(stream: Duplex): void {
    this.commands.add(stream);
    stream.once('close', () => this.remove(this.commands, stream));
  }

  /** A client lets go by sending a byte. The stream ends only after `onLastLeft`, so the client can wait for that. */
  addHold(): Duplex {
    const release = async (): Promise<void> => {
      if (this.onLastLeft && this.holds.size === 1) await poll(SETTLE, () => this.commands.size === 0);
      await this.remove(this.holds, stream);
      stream.destroy();
    };
    const stream: Duplex = new Duplex({ read: () => undefined, write: () => void release() });
    this.holds.add(stream);
    return stream.once('close', () => this.remove(this.holds, stream));
  }

  /** True if all have left within a moment. */
  async settle(): Promise<boolean> {
    return (await poll(SETTLE, () => this.isEmpty)) === true;
  }

  /** Tells each holder that the sandbox has ended. */
  dropHolds(): void {
    for (const stream of this.holds) stream.destroy();
  }

  private async remove(from: Set<Duplex>, stream: Duplex): Promise<void> {
    if (from.delete(stream) && this.isEmpty) await this.onLastLeft?.();
  }
}
