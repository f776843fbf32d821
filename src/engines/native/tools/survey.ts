// Walks the user's PATH, and lists what its programs need from outside the system's folders.
import { type Dirent, readlinkSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { hasPrivateName, holdsCredential } from '../../../shared/credentials.ts';
import { ifExists } from '../../../shared/errors.ts';
import { isWithin } from '../../../shared/paths.ts';
import type { Destination } from '../../../untrusted/index.ts';
import type { Boundary } from './boundary.ts';
import { entriesIn, peek, statsOf } from './host-files.ts';
import { INSTALLATIONS, type Layout, MANAGERS, PREFIX_PARTS, WHOLE } from './layouts.ts';
import { type PrivatePart, privateFiles, privateParts } from './private-parts.ts';
import { programsNamedIn } from './system-programs.ts';
import type { Inventory, Item, Omission, PathEntry, Reason } from './types.ts';

const UNSUPPORTED = /^\/(snap\/|var\/lib\/snapd\/|mnt\/[a-z]\/)|\/flatpak\/exports\//;
/** Not a program itself, but what a script beside it may load. */
const SUPPORT_FILE = /\.(sh|bash|py|rb|pl|pm|[cm]?js|jar|so[.\d]*)$/;
/** The most programs of one directory that are mounted one by one. Every mount slows the launch. */
const MAX_SINGLE_FILES = 200;

export class Survey {
  private readonly boundary: Boundary;
  private readonly userHome: string;
  private readonly entries: PathEntry[] = [];
  private readonly items = new Map<string, Item>();
  private readonly omissions = new Map<string, Omission>();
  private readonly installations = new Set<string>();
  private readonly units: string[] = [];
  private readonly managers: Record<string, string> = {};
  private readonly programs = new Map<string, boolean>();
  private readonly listings = new Map<string, Dirent[]>();

  constructor(boundary: Boundary, userHome: string) {
    this.boundary = boundary;
    this.userHome = userHome;
  }

  inventory(): Inventory {
    const { entries, units, managers } = this;
    return { entries, units, managers, items: [...this.items.values()], omissions: [...this.omissions.values()] };
  }

  addPathEntry(spelled: string): void {
    if (UNSUPPORTED.test(spelled)) {
      if (entriesIn(spelled).length > 0) this.omit(spelled, 'unsupported');
      return;
    }
    const found = this.reach(spelled);
    if (found?.kind !== 'folder') return;
    const { path } = found;
    this.addLinks(found);
    const isNew = !this.entries.some((entry) => entry.path === path);
    this.entries.push({ spelled, path, links: found.links.map((link) => link.path) });
    if (!isNew) return;
    this.addSurroundings(path);
    if (this.boundary.isShown(path)) return;
    if (!this.isCovered(path)) this.addLooseFolder(path);
    else this.addLinksOut(path);
    // All shims of a manager hand over to the same program, which may be installed elsewhere.
    const [shim] = basename(path) === 'shims' ? this.list(path).filter(({ name }) => !name.startsWith('.')) : [];
    if (shim) this.addProgram(join(path, shim.name));
  }

  /** For a folder that a variable such as JAVA_HOME names, or where a manager is known to live. */
  addHome(folder: string): void {
    const found = this.reach(folder);
    if (found?.kind !== 'folder') return;
    this.addLinks(found);
    this.addSurroundings(join(found.path, 'bin'));
  }

  /** Adds a program with its interpreter and the installation that it belongs to. False if it is left out. */
  addProgram(path: string): boolean {
    if (!this.programs.has(path)) {
      // Scripts can name each other in a circle.
      this.programs.set(path, true);
      this.programs.set(path, this.addNewProgram(path));
    }
    return this.programs.get(path) === true;
  }

  private addNewProgram(path: string): boolean {
    const found = this.reach(path);
    if (found?.kind !== 'file') return found?.kind === 'other' && this.omit(path, 'data');
    const { text, isBinary } = peek(found.path);
    const isProgram = ((statsOf(found.path)?.mode ?? 0) & 0o111) !== 0 && /^(#!|.ELF)/.test(text);
    if (isProgram) this.addSurroundings(dirname(found.path));
    if (!this.boundary.isShown(found.path) && !this.isCovered(found.path)) {
      const name = basename(found.path);
      if (!isProgram && !SUPPORT_FILE.test(name)) return this.omit(path, 'data');
      const kind = !isProgram && /sh$/.test(name) ? 'settings' : 'program';
      if ((!isProgram && hasPrivateName(name)) || (!isBinary && holdsCredential(text, kind))) {
        return this.omit(path, 'credential');
      }
      this.items.set(found.path, { kind: 'file', path: found.path });
    }
    this.addLinks(found);
    // A virtual environment's `python` is a symlink, and what it needs lies around the link, not the target.
    for (const link of found.links) this.addKnownInstallation(dirname(link.path));
    for (const named of isBinary ? [] : programsNamedIn(text, this.userHome)) this.addProgram(named);
    return true;
  }

  /** A folder such as `~/bin`, where anything may lie. Only its programs come along. */
  private addLooseFolder(folder: string): void {
    const entries = this.list(folder);
    const paths = entries.flatMap((entry) => (entry.isDirectory() ? [] : [join(folder, entry.name)]));
    const added = paths.filter((path) => this.addProgram(path));
    const files = added.filter((path) => this.items.get(path)?.kind === 'file');
    const isClean = entries.every((entry) => entry.isSymbolicLink() || files.includes(join(folder, entry.name)));
    if (isClean && files.length > 1 && !this.boundary.isShared(folder)) {
      this.items.set(folder, { kind: 'folder', path: folder, pinned: false });
    } else if (files.length > MAX_SINGLE_FILES) {
      for (const path of files) this.items.delete(path);
      this.omit(folder, 'crowded');
    }
  }

  /** Adds what the programs in `folder` may need from around it. */
  private addSurroundings(folder: string): void {
    if (this.addKnownInstallation(folder)) return;
    const prefix = /^s?bin$/.test(basename(folder)) ? dirname(folder) : folder;
    if (this.installations.has(prefix) || this.boundary.isShown(prefix)) return;
    const isShared = this.boundary.isShared(prefix);
    if (isWithin('/opt', prefix) && !isWithin(this.userHome, prefix) && !isShared) {
      this.addInstallation(prefix, WHOLE);
    } else if (!isShared || basename(prefix) === '.local') {
      this.addPrefix(prefix, isShared);
    }
  }

  /** Nothing is known about this folder, so only the customary parts beside `bin` come along. */
  private addPrefix(prefix: string, isShared: boolean): void {
    this.installations.add(prefix);
    const parts = this.list(prefix).filter((entry) => entry.isDirectory() && PREFIX_PARTS.includes(entry.name));
    // `~/.local/share` is every program's data, and a `share` with no `lib` beside it may be anything.
    const hasShare = !isShared && parts.some(({ name }) => name.startsWith('lib'));
    for (const { name } of parts.filter(({ name }) => hasShare || name !== 'share')) {
      if (this.addFolder(join(prefix, name), false)) this.mask(privateFiles(join(prefix, name)));
    }
  }

  private addKnownInstallation(folder: string): boolean {
    const outwards: string[] = [];
    for (let at = folder; !this.boundary.isShared(at); at = dirname(at)) outwards.push(at);
    const manager = this.firstMatch(outwards.toReversed(), MANAGERS);
    if (manager) this.addInstallation(...manager);
    const installation = manager?.[1].isStore ? undefined : this.firstMatch(outwards, INSTALLATIONS);
    if (installation) this.addInstallation(...installation);
    return Boolean(manager ?? installation);
  }

  private firstMatch(folders: string[], layouts: Layout[]): [string, Layout] | undefined {
    for (const folder of folders) {
      const has = (...names: string[]): boolean =>
        names.every((name) => this.list(folder).some((entry) => entry.name === name));
      const layout = layouts.find((one) => one.matches(folder, has));
      if (layout) return [folder, layout];
    }
    return undefined;
  }

  private addInstallation(root: string, layout: Layout): void {
    if (this.installations.has(root)) return;
    this.installations.add(root);
    const entries = this.list(root);
    const parts = layout.parts?.flatMap((pattern) => this.expand(root, pattern));
    const wanted = parts ? entries.filter(({ name }) => parts.includes(join(root, name))) : entries;
    // A manager writes locks and caches beside its parts, so its own folder stays a writable, empty one.
    if (!parts || (wanted.length === entries.length && !MANAGERS.includes(layout))) {
      this.addFolder(root, !layout.isStore);
    } else {
      for (const part of parts) this.addPart(part);
      this.units.push(root);
    }
    if (layout.variable) this.managers[layout.variable(root)] = root;
    if (layout.isStore) return;
    this.mask(privateParts(root, wanted));
    if (this.isCovered(join(root, 'bin'))) this.addLinksOut(join(root, 'bin'));
    for (const version of layout.versions?.flatMap((pattern) => this.expand(root, pattern)) ?? [])
      this.addVersion(version);
  }

  /** A version can be a symlink to a tool that was installed some other way. */
  private addVersion(path: string): void {
    const found = this.reach(path);
    if (found?.kind !== 'folder') return;
    this.addLinks(found);
    const bin = join(found.path, 'bin');
    if (this.isCovered(found.path)) this.addInstallation(found.path, WHOLE);
    else if (!this.addKnownInstallation(found.path) && !this.boundary.isShown(bin)) {
      this.addSurroundings(bin);
      this.addLooseFolder(bin);
    }
  }

  private addPart(path: string): void {
    const found = this.reach(path);
    if (!found) return;
    if (found.kind === 'folder') this.addFolder(found.path, false);
    else if (found.kind === 'file') this.items.set(found.path, { kind: 'file', path: found.path });
    this.addLinks(found);
  }

  private addFolder(path: string, pinned: boolean): boolean {
    if (this.boundary.isShared(path)) return this.omit(path, 'reserved');
    if (!this.reach(path)) return false;
    if (!this.boundary.isShown(path)) this.items.set(path, { kind: 'folder', path, pinned });
    return true;
  }

  /** Of the symlinks in a folder that is shown, follows those that lead to something that is not. */
  private addLinksOut(folder: string): void {
    const targets = new Set<string>();
    for (const { name } of this.list(folder).filter((entry) => entry.isSymbolicLink())) {
      const target = resolve(folder, ifExists(() => readlinkSync(join(folder, name))) ?? '');
      if (!targets.has(target) && !this.isCovered(target)) this.addProgram(join(folder, name));
      targets.add(target);
    }
  }

  private addLinks({ links }: Destination): void {
    for (const { path, text } of links) {
      if (this.boundary.isShown(path) || isWithin('/etc/alternatives', path) || this.items.has(path)) continue;
      const destination = this.boundary.resolve(path)?.path;
      if (destination) this.items.set(path, { kind: 'link', path, text, destination });
    }
  }

  mask(parts: PrivatePart[]): void {
    for (const { path, reason, isFolder } of parts) {
      this.items.set(path, { kind: 'mask', path, isFolder });
      this.omit(path, reason);
    }
  }

  private reach(path: string): Destination | undefined {
    const found = this.boundary.resolve(path);
    if (!found) this.omit(path, 'writable');
    return found;
  }

  private omit(path: string, reason: Reason): false {
    this.omissions.set(path, { path, reason });
    return false;
  }

  /** Whether a folder that comes along holds this path. */
  private isCovered(path: string): boolean {
    for (let at = path; at !== '/'; at = dirname(at)) {
      const kind = this.items.get(at)?.kind;
      if (kind === 'folder' || kind === 'mask') return kind === 'folder';
    }
    return false;
  }

  private expand(root: string, pattern: string): string[] {
    let paths = [root];
    for (const part of pattern.split('/')) {
      const [before = '', after] = part.split('*');
      const fits = (name: string): boolean =>
        after === undefined ? name === part : name.startsWith(before) && name.endsWith(after);
      paths = paths.flatMap((folder) =>
        this.list(folder).flatMap(({ name }) => (fits(name) ? [join(folder, name)] : [])),
      );
    }
    return paths;
  }

  private list(folder: string): Dirent[] {
    const entries = this.listings.get(folder) ?? entriesIn(folder);
    this.listings.set(folder, entries);
    return entries;
  }
}
