// Reads from a program's arguments, variables and output which port of a host it wants.

/** The usual ports of databases, queues, mail and git. A dev server's are left out, so as never to be in its way. */
const SERVICE_PORTS = [
  ...[1433, 1521, 3306, 5432, 5439, 6379, 6380, 6432, 6543, 7687, 9042, 9200, 11211, 26257, 27017],
  ...[1883, 4222, 5671, 5672, 8883, 9092, 9093],
  ...[25, 389, 465, 587, 636, 993, 8443, 9418],
];
const MAX_STATED = 16;

export interface PortClues {
  /** The client's arguments, joined by spaces. */
  command: string;
  /** Its environment, and small files that it is likely to have read. */
  lines: string[];
}

/** `knownAsWeb`: so far, each lookup of this name has led to a port on which the guest always listens. */
export function likelyPorts(name: string, { command, lines }: PortClues, knownAsWeb: boolean): number[] {
  const mention = new RegExp(`(https?://(?:[^\\s/@]{1,200}@)?)?${wholeName(name)}(?::(\\d{1,5})\\b)?`, 'gi');
  const stated = new Set<string>();
  let [isMentioned, isUnsure] = [false, false];
  for (const [index, line] of [command, ...lines].entries()) {
    if (!line.toLowerCase().includes(name)) continue;
    for (const [, web, port] of line.matchAll(mention)) {
      isMentioned = true;
      if (port) stated.add(port);
      if (port || web) continue;
      isUnsure = true;
      for (const number of numbersIn(line.replace(mention, ' '))) stated.add(number);
      if (index > 0) for (const number of portsBeside(lines, index - 1)) stated.add(number);
    }
  }
  const usual = isUnsure || (!isMentioned && !knownAsWeb) ? SERVICE_PORTS : [];
  return [...new Set([...[...stated].map(Number).filter(isPort).slice(0, MAX_STATED), ...usual])];
}

/** The host and port in the last complaint of a failed connection, as curl, Node, Go, psql and others word it. */
export function failedConnection(output: string): { host: string; port: number } | undefined {
  const complaint =
    /refused|ECONNREFUSED|ENETUNREACH|unreachable|(Failed|n't|not) (to )?connect|request to \S+ failed/i;
  const afterAddress = /\b((?:\d+\.){3}\d+|localhost)\)?(?::|,? port |', port=)(\d{1,5})\b/;
  const afterName = /([\w.-]+)(?: port |', port=)(\d{1,5})\b/;
  for (const line of output
    .split('\n')
    .reverse()
    .map((whole) => whole.slice(0, 400))) {
    const [, host, port] = (complaint.test(line) && (afterAddress.exec(line) ?? afterName.exec(line))) || [];
    if (host && isPort(Number(port))) return { host: host.toLowerCase(), port: Number(port) };
  }
  return undefined;
}

function wholeName(name: string): string {
  // `-hNAME` is how mysql and psql take a host.
  return `(?:(?<![\\w.-])|(?<= -h))${name.replaceAll('.', '\\.')}\\.?(?![\\w.-])`;
}

function numbersIn(line: string): string[] {
  return line.match(/(?:(?<![\w.])|(?<= -[pP]))\d{2,5}(?![\w.])/g) ?? [];
}

/** `DB_PORT` goes with `DB_HOST` wherever it stands, and a plain `port:` with a plain `host:` near it. */
function portsBeside(lines: string[], index: number): string[] {
  const prefix = /([\w.]{0,60})(?:host|hostname|server)["']?\s*[=:]/i.exec(lines[index]?.slice(0, 200) ?? '')?.[1];
  if (prefix === undefined) return [];
  const port = new RegExp(`(?<![\\w.])${prefix.replaceAll('.', '\\.')}port["']?\\s*[=:]\\s*["']?(\\d{1,5})\\b`, 'i');
  const near = prefix ? lines : lines.slice(Math.max(0, index - 3), index + 4);
  return near.flatMap((line) => port.exec(line)?.[1] ?? []);
}

function isPort(number: number): boolean {
  return number >= 1 && number <= 65_535;
}
