// How a pod carries out a plan's mounts, with no disk of the host's to mount from.
import { basename, dirname, join, relative } from 'node:path';
import type { ExpectedMount } from '../../link/protocol.ts';
import { CLAIM_DIR, COPIES_DIR } from '../../link/sidecar.ts';
import { accountFiles } from '../../plan/sandbox.ts';
import type { Plan } from '../../plan/types.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import type { BindMount, Mount, TmpfsMount } from '../../shared/mounts.ts';
import { holderOf, isWithin } from '../../shared/paths.ts';
import { STATE_DIRS } from '../../store/layout.ts';
import type { ClusterRecord } from '../../store/schemas/cluster.ts';
import * as untrusted from '../../untrusted/index.ts';

export interface VolumeMount {
  name: string;
  mountPath: string;
  subPath?: string;
  readOnly?: boolean;
}

/** Something of the host's that is sent to each pod, and that the agent can only read. */
export interface Copy {
  source: string;
  /** The sidecar's directory that it goes to. A file goes into it. */
  root: string;
  kind: 'folder' | 'file' | 'mail';
  skips: string[];
}

export interface Layout {
  user: ClusterRecord['user'];
  /** By the name of each volume in memory, its size. */
  scratch: Record<string, number>;
  /** The generated files' texts. Each is the `subPath` of its index. */
  generated: string[];
  /** Those of the agent's container. */
  mounts: VolumeMount[];
  folders: ClusterRecord['folders'];
  copies: Copy[];
  /** In the sidecar: files of the agent's state that must be there from the start. */
  emptyFiles: string[];
  /** A pod cannot mount a file that is not there before it starts, so each such file is reached by a symlink. */
  links: [file: string, path: string][];
  warnings: string[];
}

export const VOLUMES = { claim: 'claim', copies: 'copies', generated: 'generated' } as const;
const MAX_COPY_BYTES = 256 << 20;
const COPIED_FILES_DIR = '/run/sandy-files';
/** Pod Security "restricted" allows no root. */
const STAND_IN_FOR_ROOT = 1000;

export function layOut(plan: Plan): Layout {
  return new Arrangement(plan).layout;
}

export function expectedMountsOf({ mounts }: Layout): ExpectedMount[] {
  const all = [...mounts, { mountPath: GUEST_DIR, readOnly: true }];
  return all.map(({ mountPath, readOnly = false }) => ({ target: mountPath, readOnly }));
}

class Arrangement {
  readonly layout: Layout;
  private readonly plan: Plan;

  constructor(plan: Plan) {
    const user = { uid: plan.user.uid || STAND_IN_FOR_ROOT, gid: plan.user.gid || STAND_IN_FOR_ROOT };
    const lists = { generated: [], mounts: [], folders: [], copies: [], emptyFiles: [], links: [], warnings: [] };
    this.plan = plan;
    this.layout = { user, scratch: {}, ...lists };
    // The guest makes the home's aliases here.
    if (plan.guest.homeAliases.length > 0) this.addScratch({ target: '/home', sizeBytes: 1 << 16 });
    const accounts = accountFiles(user, plan.guest.home);
    const settled = new Set<Mount>();
    for (const mount of plan.mounts.filter(({ target }) => target !== GUEST_DIR)) {
      if (settled.has(mount)) continue;
      if (mount.kind === 'tmpfs') this.addScratch(mount);
      else if (mount.kind === 'file') this.addGenerated(mount.target, accounts[mount.target] ?? mount.content);
      else if (!mount.readOnly && (mount.role === 'state' || isWithin(plan.sandboxDir, mount.source)))
        this.addKept(mount);
      else for (const inner of this.addCopy(mount)) settled.add(inner);
    }
  }

  private addScratch({ target, sizeBytes }: Pick<TmpfsMount, 'target' | 'sizeBytes'>): void {
    const name = `scratch-${Object.keys(this.layout.scratch).length}`;
    this.layout.scratch[name] = sizeBytes;
    this.mount({ name, mountPath: target });
  }

  private addGenerated(mountPath: string, content: string): void {
    const subPath = String(this.layout.generated.push(content) - 1);
    this.mount({ name: VOLUMES.generated, mountPath, subPath, readOnly: true });
  }

  /** What the agent writes lies on the claim, at the path that it has below the sandbox's directory. */
  private addKept(mount: BindMount): void {
    const { source, target, role, create } = mount;
    if (create === 'file') {
      const subPath = basename(dirname(target));
      this.layout.emptyFiles.push(join(CLAIM_DIR, subPath, basename(target)));
      this.mount({ name: VOLUMES.claim, mountPath: dirname(target), subPath });
      return;
    }
    const path = relative(this.plan.sandboxDir, source);
    const kinds: Record<string, 'workTree' | 'git'> = { [STATE_DIRS.copy]: 'workTree', [STATE_DIRS.gitCopy]: 'git' };
    const kind = role === 'mailbox' ? 'outbox' : kinds[path];
    if (kind) this.layout.folders.push({ path, kind, skips: coveredIn(mount, this.inside(mount)) });
    this.mount({ name: VOLUMES.claim, mountPath: target, subPath: path });
  }

  /** Gives the mounts below this one that it has settled too: what they would cover is not sent. */
  private addCopy(mount: BindMount): Mount[] {
    const { source, target, role } = mount;
    const { copies, warnings } = this.layout;
    const inner = this.inside(mount);
    const isOwn = (it: Mount): boolean =>
      it.kind === 'bind' && it.role !== 'guard' && isWithin(this.plan.home, it.source);
    const own = inner.filter((it) => it.role === 'workspace' && isOwn(it));
    const isFile = untrusted.statAt(source)?.kind === 'file';
    const obstacle = own.length > 0 ? 'the task lies inside it' : this.obstacleToCopy(mount, isFile);
    if (obstacle) {
      warnings.push(`The pod goes without ${source}, since ${obstacle}.`);
      return inner.filter((it) => !own.some(({ target }) => isWithin(target, it.target)));
    }
    if (role === 'workspace') warnings.push(`The pod has a read-only copy of ${source}, as it was at the launch.`);
    const subPath = String(copies.length);
    const kind = role === 'mailbox' ? 'mail' : isFile ? 'file' : 'folder';
    copies.push({ source, root: join(COPIES_DIR, subPath), kind, skips: coveredIn(mount, inner) });
    if (!isFile) this.mount({ name: VOLUMES.copies, mountPath: target, subPath, readOnly: true });
    else if (this.layout.links.push([join(COPIED_FILES_DIR, subPath, basename(source)), target]) === 1)
      this.mount({ name: VOLUMES.copies, mountPath: COPIED_FILES_DIR, readOnly: true });
    return inner;
  }

  private obstacleToCopy({ source, target, role }: BindMount, isFile: boolean): string | undefined {
    if (role === 'mailbox') return undefined;
    if (isFile && !this.holderOf(target)) return 'a single file can go only below the home or /tmp';
    const bytes = isFile ? untrusted.statAt(source)?.size : untrusted.treeSize(source)?.bytes;
    if (bytes === undefined) return 'it is not there';
    return bytes > MAX_COPY_BYTES ? 'it holds more than 256 MiB' : undefined;
  }

  /** The runtime would make a mount point's missing parents as root. The kubelet makes a `subPath` writable. */
  private mount(mount: VolumeMount): void {
    const parent = dirname(mount.mountPath);
    const holder = this.holderOf(mount.mountPath);
    if (holder && holder.name in this.layout.scratch && holder.mountPath !== parent)
      this.mount({
        name: holder.name,
        mountPath: parent,
        subPath: join(holder.subPath ?? '', relative(holder.mountPath, parent)),
      });
    if (!this.layout.mounts.some(({ mountPath }) => mountPath === mount.mountPath)) this.layout.mounts.push(mount);
  }

  private holderOf(path: string): VolumeMount | undefined {
    return holderOf(new Map(this.layout.mounts.map((mount) => [mount.mountPath, mount])), path);
  }

  private inside(outer: Mount): Mount[] {
    return this.plan.mounts.filter((it) => it !== outer && isWithin(outer.target, it.target));
  }
}

/** The paths in `outer` at which one of `inner` shows something else. */
function coveredIn(outer: BindMount, inner: Mount[]): string[] {
  return inner.flatMap((mount) => {
    const path = relative(outer.target, mount.target);
    return mount.kind === 'bind' && mount.source === join(outer.source, path) ? [] : [path];
  });
}
