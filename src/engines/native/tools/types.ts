/** One thing of the host's that a native sandbox gets, read-only. Every path is free of symlinks above its last part. */
export type Item =
  /** `pinned`: it names its own path, in shebangs for instance, and so works nowhere else. */
  | { kind: 'folder'; path: string; pinned: boolean }
  | { kind: 'file'; path: string }
  /** `destination` is where the whole chain of symlinks ends. */
  | { kind: 'link'; path: string; text: string; destination: string }
  /** Covers something private in a folder that is shown. */
  | { kind: 'mask'; path: string; isFolder: boolean };

/** What `--doctor` reports. */
export interface Omission {
  path: string;
  reason: Reason;
}

export const REASONS = {
  credential: 'may hold a credential',
  data: 'settings or data, not a program',
  writable: 'an agent could write there',
  reserved: 'the sandbox keeps that place for itself',
  unsupported: 'needs a service of the host (snap, Flatpak or Windows)',
  crowded: 'too many programs to mount one by one',
  changed: 'differs from what its package installed',
} as const;

export type Reason = keyof typeof REASONS;

/** A folder of the user's PATH. */
export interface PathEntry {
  /** As PATH spells it. */
  spelled: string;
  /** With its symlinks resolved. */
  path: string;
  /** The symlinks on the way. */
  links: string[];
}

/** All that the programs on the user's PATH need from outside the system's folders. */
export interface Inventory {
  entries: PathEntry[];
  items: Item[];
  /** Folders whose parts reach one another by relative paths, so that they can only move together. */
  units: string[];
  /** The folders of version managers, by the variable that names each. */
  managers: Record<string, string>;
  omissions: Omission[];
}
