// The shapes of the records that carry no policy. Their readers take what they can use and ignore the rest, so these
// are types alone, and cost a command nothing to load.

/** The bash sandy reads it line by line, so it is written with one key a line. */
export interface WorkspaceRecord {
  schema_version: 1;
  sandbox_name: string;
  workspace_path: string;
  /** Only where the user's spelling of the path differs. */
  workspace_path_uncanonicalized?: string;
  first_seen_at: unknown;
  last_seen_at: string;
  sandy_version_first: unknown;
  sandy_version_last: string;
}

export interface LastImageRecord<Image> {
  format: 1;
  image: Image;
}

export interface VersionsRecord {
  format: 1;
  /** When an update was last looked for, in milliseconds since 1970. */
  checkedAt: number;
  /** By agent or skill pack. */
  versions: Record<string, string>;
}

export interface LatestVersionRecord {
  /** In milliseconds since 1970. */
  at: number;
  /** Absent when the registry gave no answer. */
  version?: string;
}

export interface TelegramOffsetRecord {
  format: 1;
  bot: string;
  /** The number of the next update to ask for. */
  offset: number;
  /** In milliseconds since 1970. */
  at: number;
}

export interface OverlayBaseRecord {
  format: 1;
  /** By relative path, a fingerprint of the content. */
  files: Record<string, string | undefined>;
}

export interface EngineProbeRecord {
  /** A hash of all that would make the answer stale. */
  key: string;
  answer: unknown;
}

export interface HostSurveyRecord {
  /** Of the sandy that wrote it. */
  version: string;
  /** Each file that was read, with its inode, size and change time. */
  stamps: [path: string, stamp: string][];
  value: unknown;
}

/** What happened with one host and port. The field names are those of `--egress --json`. */
export interface HostTraffic {
  host: string;
  port: number;
  connections: number;
  refused: number;
  failed: number;
  bytes_sent: number;
  bytes_received: number;
  /** Of the latest refusal or fault. */
  reason: string | null;
}

export type EgressReport = { schema: 1; mode: 'permissive' | 'strict' | 'off'; hosts: HostTraffic[] };

/** `plan` is an engine's plan as JSON. It is used only while `key`, a hash of it and of the settings, still fits. */
export interface LastStartRecord {
  key: string;
  plan: string;
  /** A letter for the kind of each path of the host's that the plan mounts or mounts over. */
  kinds: string;
}
