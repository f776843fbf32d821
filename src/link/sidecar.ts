// What the host asks of the sidecar: the second container of a pod, which keeps the link and moves files.
// It is an HTTP/2 server on a `ResumableStream`. A request's path is its name, and every body is gzipped.
import { LINK_DIR } from '../shared/layout.ts';

/** Where the sidecar mounts the volume claim, and the volume for what the host sends anew to each pod. */
export const CLAIM_DIR = '/mnt/claim';
export const COPIES_DIR = '/mnt/copies';
/** The scripts in `guest/runtime/pod/` spell these three too. The agent's container cannot see the sidecar's `/tmp`. */
export const SIDECAR_SOCKET = '/tmp/sidecar.sock';
/** The agent's container ends when this appears. */
export const END_ORDER = `${LINK_DIR}/end`;
/** The agent's container writes this once its last process is gone. */
export const END_MARK = '/run/sandy-exit/ended';

/** The root of a `write`, in base64. */
export const FOLDER_HEADER = 'sandy-folder';
export const MAX_BODY_BYTES = 256 << 20;
export const SIDECAR_WINDOW_BYTES = 4 << 20;
/** The sidecar's exit status when no host has come back in time. */
export const ORPHANED = 75;

/** The first line on each connection. With another `session` than the last, the sidecar starts afresh. */
export interface Hello {
  session: string;
  /** With no connection for this long, the pod ends. */
  orphanMs: number;
}

export interface FolderRules {
  /** Paths that stay out, with all below them. */
  skips?: string[];
  /** Names that start with a dot are drafts, and stay out. */
  skipsDotFiles?: boolean;
}

export interface RemoteFolder extends FolderRules {
  /** In the sidecar. */
  root: string;
  /** As for `scan`. */
  maxBytes?: number;
}

export interface Endpoint {
  host: string;
  port: number;
}

type Nothing = Record<never, never>;
type Rows = [path: string, entry: string][];

/** Those with JSON both ways. `read` answers with a transfer, `write` takes one, and `link` is the guest's link. */
export interface SidecarCalls {
  /** `reached` names the `canaries` and the cluster's API, as far as a connection to them succeeded. */
  probeFence(request: { canaries: Endpoint[] }): { interfaces: string[]; reached: string[] };
  /** All three lists hold absolute paths. `generation` changes whenever the claim has lost its content. */
  prepare(request: { folders: string[]; emptyFiles: string[]; removals: string[] }): { generation: string };
  /** `rows` is absent if the listing has the digest `known`. With `outputKept`, other output directories count as empty. */
  list(request: { folder: RemoteFolder; known: string; outputKept?: string[] }): { rows?: Rows };
  /** Resolves once the directory may differ from what `list` last found. */
  awaitChange(request: { folder: RemoteFolder }): Nothing;
  /** Resolves once no process is left in the agent's container. */
  awaitEnd(request: Nothing): Nothing;
  /** Orders that container to end. */
  end(request: Nothing): Nothing;
}

export type SidecarCall = keyof SidecarCalls;
export type SidecarRequest<Name extends SidecarCall> = Parameters<SidecarCalls[Name]>[0];
export type SidecarReply<Name extends SidecarCall> = ReturnType<SidecarCalls[Name]>;
