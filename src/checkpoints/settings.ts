import type { Config } from '../config/keys.ts';

/** The settings that checkpoints obey. */
export interface CheckpointSettings {
  hide: string[];
  /** For the whole store. */
  capBytes: number;
}

export function checkpointSettings(config: Config): CheckpointSettings {
  return { hide: config.SANDY_HIDE, capBytes: config.SANDY_CHECKPOINTS_SIZE };
}
