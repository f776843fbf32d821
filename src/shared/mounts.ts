export type Mount = BindMount | TmpfsMount | FileMount;

export interface BindMount {
  kind: 'bind';
  source: string;
  target: string;
  readOnly: boolean;
  /** What to make when the source is missing. Only for a source in `SANDY_HOME`. */
  create?: 'folder' | 'file';
  /** The same place through an alias of the home. An engine that lists its mounts to scripts lists this name too. */
  alias?: string;
  /** Fills the source with a copy of a folder, less these names and relative paths. */
  copy?: { of: string; without: string[] };
}

/** Empty, writable and gone at exit. */
export interface TmpfsMount {
  kind: 'tmpfs';
  target: string;
  sizeBytes: number;
}

/** A generated read-only file. */
export interface FileMount {
  kind: 'file';
  target: string;
  content: string;
}
