// A seccomp program against what namespaces do not separate: the kernel's keyrings, which hold the user's own
// credentials, and vsock, which reaches a hypervisor with no network. It also drops a few much-attacked interfaces.

interface Processor {
  audit: number;
  socket: number;
  /** add_key, request_key, keyctl, syslog, bpf, perf_event_open, userfaultfd */
  refused: number[];
}

const PROCESSORS: Record<string, Processor> = {
  x64: { audit: 0xc000003e, socket: 41, refused: [248, 249, 250, 103, 321, 298, 323] },
  arm64: { audit: 0xc00000b7, socket: 198, refused: [217, 218, 219, 116, 280, 241, 282] },
};
/**
 * Its number is the same on every architecture. It is refused because io_uring can open sockets without the `socket`
 * call.
 */
const IO_URING_SETUP = 425;
const X32_CALLS = 0x40000000;
const AF_VSOCK = 40;

const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
const [AT_NUMBER, AT_ARCHITECTURE, AT_FIRST_ARGUMENT] = [0, 4, 16];
const [ALLOW, EPERM] = [0x7fff0000, 0x00050001];

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

export function hasSeccompFilter(processor: string): boolean {
  return processor in PROCESSORS;
}

export function seccompFilter(processor: string): Buffer {
  const { audit, socket, refused } = PROCESSORS[processor] as Processor;
  const refuse: Instruction = [RETURN, 0, 0, EPERM];
  const program: Instruction[] = [
    [LOAD, 0, 0, AT_ARCHITECTURE],
    [IF_EQUAL, 1, 0, audit],
    refuse,
    [LOAD, 0, 0, AT_NUMBER],
    [IF_AT_LEAST, 0, 1, X32_CALLS],
    refuse,
    ...[...refused, IO_URING_SETUP].flatMap((call): Instruction[] => [[IF_EQUAL, 0, 1, call], refuse]),
    [IF_EQUAL, 0, 3, socket],
    [LOAD, 0, 0, AT_FIRST_ARGUMENT],
    [IF_EQUAL, 0, 1, AF_VSOCK],
    refuse,
    [RETURN, 0, 0, ALLOW],
  ];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, skipIfTrue, skipIfFalse, value], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([skipIfTrue, skipIfFalse], index * 8 + 2);
    bytes.writeUInt32LE(value, index * 8 + 4);
  });
  return bytes;
}
