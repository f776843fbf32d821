import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lateMounts } from '../../../src/engines/native/late-mounts.ts';
import { arrangeMounts } from '../../../src/plan/mount-order.ts';
import { parseMountinfo } from '../../../src/shared/mountinfo.ts';
import { isWithin } from '../../../src/shared/paths.ts';

const EMPTY = '/state/empty';
const bind = (role, source, target, readOnly) => ({ kind: 'bind', role, source, target, readOnly });
const WORKSPACE = bind('workspace', '/host/app', '/app', false);
const guard = (name, readOnly = true) => bind('guard', `/host/app/${name}`, `/app/${name}`, readOnly);
const MANY = Array.from({ length: 31 }, (_, n) => guard(`many-${n}`));
const host = () => parseMountinfo('1 1 8:1 / / rw - ext4 /dev/a rw\n');

/** A model of the kernel: what each mount point shows, where a later mount covers all below it. */
class Tree {
  shown = new Map([['/opt/sandy', { content: 'guest', readOnly: true }]]);

  at(path) {
    const [point, { content, readOnly }] = [...this.shown]
      .filter(([it]) => isWithin(it, path))
      .sort(([a], [b]) => b.length - a.length)[0];
    return { content: content + path.slice(point.length), readOnly };
  }

  mount(target, content, readOnly, keepsBelow = false) {
    if (!keepsBelow) for (const point of this.shown.keys()) if (isWithin(target, point)) this.shown.delete(point);
    this.shown.set(target, { content, readOnly });
  }

  bubblewrap(mount) {
    if (mount.kind === 'file') this.mount(mount.target, 'guest/empty', true);
    else if (mount.kind === 'tmpfs' || mount.source === EMPTY)
      this.mount(mount.target, 'nothing', mount.kind === 'bind');
    else this.mount(mount.target, mount.source, mount.readOnly);
  }

  fstab(line) {
    const [source, target, type, list] = line.split(' ');
    const options = list.split(',');
    const from = type === 'tmpfs' ? { content: 'nothing', readOnly: false } : this.at(source);
    this.mount(target, from.content, from.readOnly || options.includes('ro'), options.includes('rbind'));
  }
}

const name = fc.array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 4 }).map((it) => it.join('/'));
const mount = fc.oneof(
  fc.tuple(name, fc.boolean()).map(([it, readOnly]) => guard(it, readOnly)),
  name.map((it) => ({ kind: 'file', role: 'guard', target: `/app/${it}`, content: '' })),
  name.map((it) => ({ kind: 'tmpfs', role: 'guard', target: `/app/${it}`, sizeBytes: 4096 })),
  name.map((it) => bind('guard', EMPTY, `/app/${it}`, true)),
  name.map((it) => bind('state', `/state/${it}`, `/app/${it}`, false)),
  name.map((it) => bind('workspace', `/host/shared/${it}`, `/app/${it}`, false)),
  name.map((it) => ({
    ...bind('guard', `/host/app/${it}`, `/run/${it.replaceAll('/', '-')}`, true),
    create: 'folder',
  })),
);

test('the sandbox shows the same, whether bubblewrap makes every mount or only some', () => {
  const property = fc.property(fc.array(mount, { maxLength: 8 }), (wanted) => {
    const mounts = arrangeMounts([WORKSPACE, ...MANY, ...wanted]);
    const late = lateMounts(mounts, EMPTY, host);
    const [whole, split] = [new Tree(), new Tree()];
    for (const it of mounts) whole.bubblewrap(it);
    for (const it of mounts) if (!late.mounts.has(it)) split.bubblewrap(it);
    for (const line of late.fstab.trimEnd().split('\n')) split.fstab(line);
    expect(late.mounts.size).toBeGreaterThanOrEqual(MANY.length);
    expect(split.shown).toEqual(whole.shown);
  });
  fc.assert(property, { seed: 23, numRuns: 1000 });
});

test('a few guards are left to bubblewrap', () => {
  expect(lateMounts([WORKSPACE, ...MANY.slice(1)], EMPTY, host)).toBeUndefined();
});

test('no name can add a line or a field to the list', () => {
  const { fstab } = lateMounts([WORKSPACE, ...MANY, guard('x\n/ /app none\tbind\\')], EMPTY, host);
  const escaped = '/app/x\\012/\\040/app\\040none\\011bind\\134';
  expect(fstab.split('\n').at(-2)).toBe(`${escaped} ${escaped} none rbind,ro,nosuid,nodev 0 0`);
});
