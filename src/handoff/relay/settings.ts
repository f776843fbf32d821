import type { Mail, Party } from '../../store/schemas/ledger.ts';

export interface Peer extends Party {
  /** Other spellings of its address that `--to` takes. The host never resolves a path that the agent gave. */
  aliases: string[];
}

/** One launch's part in handoff. */
export interface RelaySettings {
  self: Mail['from'];
  peers: Peer[];
  autoTurn: boolean;
  maxHops: number;
  /** Mail stays out of the inbox until it is approved. */
  holds: boolean;
  /** Sends a launch, and automatic turns in 24 hours. */
  quota: number;
  /** The least time between two pieces of mail to one peer. */
  intervalMs: number;
  /** The real values of this launch's credentials. */
  secrets: string[];
}
