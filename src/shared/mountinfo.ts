// See proc_pid_mountinfo(5) and fstab(5). Both write spaces, tabs, line feeds and backslashes in a path in octal.

export interface MountEntry {
  id: string;
  parent: string;
  point: string;
  options: string[];
}

export function parseMountinfo(text: string): MountEntry[] {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const [id = '', parent = '', , , point = '', options = ''] = line.split(' ');
      return { id, parent, point: unescapeMountPath(point), options: options.split(',') };
    });
}

export function unescapeMountPath(text: string): string {
  return text.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
}

export function escapeMountPath(path: string): string {
  return path.replace(/[ \t\n\\]/g, (it) => `\\${it.charCodeAt(0).toString(8).padStart(3, '0')}`);
}
